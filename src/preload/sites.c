/* SPDX-License-Identifier: MIT */
/*
 * Chooses the allocations whose stacks go into the ring, in two steps. Each step keeps the expected
 * weight of every allocation equal to its size.
 *
 * 1. Marks lie at random distances along the bytes that a thread allocates. An allocation that
 *    covers marks is a candidate, and weighs one mean distance for each.
 * 2. When candidates come faster than they should be copied, a threshold rises. The lighter ones
 *    are laid end to end and cut into strides of that length. Of each stride one is kept, at a
 * random place, and weighs as much as the stride.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "lease.h"
#include "sites.h"
#include "stack.h"

#define MEAN_DISTANCE (UINT64_C(32) << 10)
#define MAX_DISTANCE (2 * MEAN_DISTANCE)

/* Copying runs up a debt that time pays off: at most 8,000 samples or 16 MiB a second. */
#define DEBT_UNIT_BYTES 2048
#define DEBT_UNIT_NS INT64_C(125000)
#define FREE_DEBT_NS (512 * DEBT_UNIT_NS)
#define DOUBLING_DEBT_NS (128 * DEBT_UNIT_NS)
#define MAX_DOUBLINGS 40

#define FOREIGN_STACK_BYTES ((size_t)32 << 10)

__thread int64_t bytes_until_sample;
static __thread bool has_marks;
static __thread uint64_t random_state;
static __thread struct {
    uint64_t length, left;
    uint64_t chosen; /* the place that is kept, counted from the end */
} stride;
static int64_t debt_paid_ns;

/** Uniform in [0, @bound), from the high bits of a linear congruential generator. */
static uint64_t random_below(uint64_t bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint64_t)(((__uint128_t)random_state * bound) >> 64);
}

/** Lay marks as if they had been there before the allocation of @size bytes. */
static void start_marks(size_t size, int64_t now_ns)
{
    random_state = ((uint64_t)now_ns ^ (uintptr_t)&random_state) * UINT64_C(0x9e3779b97f4a7c15);
    /* From an arbitrary byte, the way to the next mark is distributed as the lesser of two. */
    uint64_t first = random_below(MAX_DISTANCE), second = random_below(MAX_DISTANCE);
    bytes_until_sample = (int64_t)MIN(first, second) - (int64_t)size;
    stride.left = 0;
    has_marks = true;
}

static uint64_t weigh_by_marks(size_t size)
{
    if (size >= MAX_DISTANCE) {
        /* It is certain to be a candidate, so it can weigh its exact size and use up no marks. */
        bytes_until_sample += (int64_t)size;
        return size;
    }
    uint64_t weight = 0;
    for (; bytes_until_sample < 0; weight += MEAN_DISTANCE)
        bytes_until_sample += (int64_t)random_below(MAX_DISTANCE + 1);
    return weight;
}

/** The weight that a candidate is kept with, or 0. */
static uint64_t thin_out(uint64_t weight, int64_t now_ns)
{
    int64_t excess_ns = LOAD(debt_paid_ns) - now_ns - FREE_DEBT_NS;
    if (excess_ns <= 0)
        return weight;
    uint64_t threshold = MEAN_DISTANCE << MIN(excess_ns / DOUBLING_DEBT_NS, MAX_DOUBLINGS);
    if (weight >= threshold)
        return weight;

    uint64_t kept = 0;
    while (weight) {
        if (!stride.left) {
            stride.length = stride.left = threshold;
            stride.chosen = random_below(threshold);
        }
        uint64_t covered = MIN(weight, stride.left);
        if (stride.left - covered <= stride.chosen && stride.chosen < stride.left)
            kept += stride.length;
        stride.left -= covered;
        weight -= covered;
    }
    return kept;
}

/** A race may forgive one sample's debt, which biases nothing. */
static void add_debt(size_t bytes, int64_t now_ns)
{
    int64_t paid_ns = LOAD(debt_paid_ns);
    STORE(debt_paid_ns,
          MAX(paid_ns, now_ns) + (int64_t)(1 + bytes / DEBT_UNIT_BYTES) * DEBT_UNIT_NS);
}

/** gettid() without a system call: the id of a thread's CPU clock is made from it. */
static pid_t own_tid(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

/** Copy from a coroutine's or a signal stack, whose end only the kernel can find safely. */
static size_t copy_foreign_stack(void *copy, void *stack, pid_t tid)
{
    if (LOAD(site_ring.lease.may_call_kernel)) {
        struct iovec to = {copy, FOREIGN_STACK_BYTES}, from = {stack, FOREIGN_STACK_BYTES};
        long copied = syscall(SYS_process_vm_readv, tid, &to, 1UL, &from, 1UL, 0UL);
        if (copied > 0)
            return (size_t)copied;
    }
    size_t rest_of_page = -(uintptr_t)stack % SMALLEST_PAGE;
    memcpy(copy, stack, rest_of_page);
    return rest_of_page;
}

/** Complete @record and append it with its stack. Returns how much of the ring that took. */
static size_t publish(struct site_record *record)
{
    struct site_ring *ring = &site_ring;
    void *stack = (void *)record->stack_pointer;
    size_t extent = stack_extent(record->stack_pointer);
    size_t room = extent ? MIN(extent, SITE_MAX_STACK_BYTES) : FOREIGN_STACK_BYTES;
    uint64_t position =
        __atomic_fetch_add(&ring->heads.position, sizeof(*record) + room, __ATOMIC_SEQ_CST);
    unsigned char *place = ring->data + position % SITE_RING_BYTES;

    if (extent)
        memcpy(place + sizeof(*record), stack, room);
    record->stack_bytes =
        extent ? room : copy_foreign_stack(place + sizeof(*record), stack, record->tid);
    record->sequence = __atomic_fetch_add(&ring->heads.sequence, 1, __ATOMIC_RELAXED);
    memcpy(place, record, sizeof(*record));
    __atomic_store_n(&ring->positions[record->sequence % SITE_RING_SLOTS], position,
                     __ATOMIC_RELEASE);
    return room;
}

void sites_restart(void)
{
    has_marks = false;
    bytes_until_sample = 0;
}

/* A command that the tool started could otherwise be over before the tool has found the ring. */
__attribute__((constructor)) static void sites_start(void)
{
    if (lease_await_first())
        sites_restart();
}

void sites_consider(size_t size, void *return_address, void *frame_end, void *frame)
{
    int64_t now_ns = 0;
    if (!LOAD(site_ring.lease.heartbeat) || !lease_is_held(now_ns = lease_clock_ns())) {
        has_marks = false;
        bytes_until_sample = MAX_DISTANCE;
        return;
    }
    if (!has_marks)
        start_marks(size, now_ns);
    uint64_t weight = thin_out(weigh_by_marks(size), now_ns);
    if (!weight)
        return;

    int saved_errno = errno;
    struct site_record record = {
        .weight_bytes = weight,
        .return_address = (uintptr_t)return_address,
        .stack_pointer = (uintptr_t)frame_end,
        .frame_pointer = *(const uintptr_t *)frame,
        .tid = own_tid(),
    };
    add_debt(publish(&record), now_ns);
    errno = saved_errno;
}
