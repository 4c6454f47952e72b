/* SPDX-License-Identifier: MIT */
#include "writer.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "stack.h"

#define MAX_STACK_BYTES (SITE_MAX_STACK_BYTES - sizeof(struct site_trailer))
#define FOREIGN_STACK_BYTES ((size_t)32 << 10)

/** Readers that keep up need no more of the ring than this, and the rest is never touched. */
#define SHORT_LAP_BYTES (2 * SITE_MAX_STACK_BYTES)

static uint64_t writers;
static uint64_t rewound_position;

/** gettid() without a system call: the id of a thread's CPU clock is made from it. */
static pid_t own_tid(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

static size_t rest_of_page(uintptr_t address)
{
    return -address % SMALLEST_PAGE;
}

/** Copy from a coroutine's or a signal stack, whose end only the kernel can find safely. */
static size_t copy_foreign_stack(void *copy, void *stack, pid_t tid)
{
    int saved_errno = errno;
    struct iovec to = {copy, FOREIGN_STACK_BYTES}, from = {stack, FOREIGN_STACK_BYTES};
    long copied = syscall(SYS_process_vm_readv, tid, &to, 1UL, &from, 1UL, 0UL);
    errno = saved_errno;
    if (copied > 0)
        return (size_t)copied;
    memcpy(copy, stack, rest_of_page((uintptr_t)stack));
    return rest_of_page((uintptr_t)stack);
}

/** Skip to the start of the ring if all that is in it has been read. No other writer is at work. */
static void rewind_if_read(const struct lease_terms *terms)
{
    struct site_heads *heads = &shared.ring.heads;
    uint64_t position = terms->first.position;
    if (!terms->knows_places || LOAD(shared.ring.lease.heartbeat) ||
        position % SITE_RING_BYTES < SHORT_LAP_BYTES ||
        terms->first.sequence != LOAD(heads->sequence) || position != LOAD(heads->position))
        return;
    uint64_t start = roundup(position, SITE_RING_BYTES);
    /* Said first, or the leap would look like a backlog. */
    uint64_t before = __atomic_exchange_n(&rewound_position, start, __ATOMIC_SEQ_CST);
    if (!SWAP_IF(heads->position, position, start))
        STORE(rewound_position, before);
}

size_t writer_publish(const struct caller *caller, uint64_t weight_bytes,
                      struct site_trailer trailer, const struct lease_terms *terms)
{
    struct site_ring *ring = &shared.ring;
    struct site_record record = {
        .sequence = UINT64_MAX,
        .weight_bytes = weight_bytes,
        .return_address = caller->return_address,
        .stack_pointer = caller->stack_pointer,
        .frame_pointer = caller->frame_pointer,
        .tid = own_tid(),
    };
    if (FETCH_ADD(writers, 1) == 0)
        rewind_if_read(terms);
    size_t extent = stack_extent(caller->stack_pointer);
    bool asks_kernel = !extent && terms->may_call_kernel;
    size_t readable = extent ?: rest_of_page(caller->stack_pointer);
    size_t room = asks_kernel ? FOREIGN_STACK_BYTES : MIN(readable, MAX_STACK_BYTES);
    uint64_t position = FETCH_ADD(ring->heads.position, sizeof(record) + room + sizeof(trailer));
    /* A reader that has seen any of these bytes must also see that its record is overwritten. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    unsigned char *place = ring->data + position % SITE_RING_BYTES, *copy = place + sizeof(record);

    void *stack = (void *)caller->stack_pointer;
    if (!asks_kernel)
        memcpy(copy, stack, room);
    record.stack_bytes = asks_kernel ? copy_foreign_stack(copy, stack, record.tid) : room;
    memcpy(copy + record.stack_bytes, &trailer, sizeof(trailer));
    memcpy(place, &record, sizeof(record));

    /* Readers wait for a record that has its number, so as little as possible comes after that. */
    uint64_t sequence = FETCH_ADD(ring->heads.sequence, 1);
    memcpy(place + offsetof(struct site_record, sequence), &sequence, sizeof(sequence));
    RELEASE(ring->positions[sequence % SITE_RING_SLOTS], position);
    FETCH_ADD(writers, -1);
    return room;
}

static unsigned share_of(uint64_t head, uint64_t read, uint64_t capacity)
{
    return head > read ? MIN(head - read, capacity) * WRITER_FULL / capacity : 0;
}

unsigned writer_backlog(const struct lease_terms *terms)
{
    if (!terms->knows_places)
        return 0;
    uint64_t sequence = LOAD(shared.ring.heads.sequence);
    uint64_t position = ACQUIRE(shared.ring.heads.position);
    uint64_t read_position = MAX(terms->last.position, LOAD(rewound_position));
    return MAX(share_of(sequence, terms->last.sequence, SITE_RING_SLOTS),
               share_of(position, read_position, SITE_RING_BYTES - SITE_MAX_RECORD_BYTES));
}
