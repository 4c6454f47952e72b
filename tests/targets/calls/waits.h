/* Rows that wait for a time, or for asynchronous I/O. */
#pragma once

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "calls/row.h"

#define WAIT_NS 200000
#define MILLISECOND_NS 1000000
#define WAIT (&(struct timespec){.tv_nsec = WAIT_NS})

/** In place of a result that came before its time. No errno is this large. */
#define TOO_EARLY (-9999)

#define LASTING(duration_ns, call)                                                                 \
    ({                                                                                             \
        int64_t due_ns = now_ns() + (duration_ns);                                                 \
        long outcome = (call);                                                                     \
        outcome >= 0 && now_ns() < due_ns ? TOO_EARLY : outcome;                                   \
    })

static void empty_epoll(struct kit *kit)
{
    kit->fd = epoll_create1(0);
    REQUIRE(kit->fd >= 0);
}

static void timer(struct kit *kit)
{
    kit->fd = timerfd_create(CLOCK_MONOTONIC, 0);
    REQUIRE(kit->fd >= 0);
}

static long wait_for_timer(int fd)
{
    return timerfd_settime(fd, 0, &(struct itimerspec){.it_value = *WAIT}, NULL)
               ?: read(fd, buffer, sizeof(uint64_t));
}

/** Nobody sends the signal, so one that comes was the profiler's. */
static long wait_for_signal(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return sigtimedwait(&set, NULL, WAIT);
}

/** With every signal let in, as a server that blocks them elsewhere does it. */
static long poll_unmasked(void)
{
    sigset_t none;
    sigemptyset(&none);
    return ppoll(NULL, 0, WAIT, &none);
}

ROW(nanosleep, nothing, LASTING(WAIT_NS, nanosleep(WAIT, NULL)), 0);
ROW(poll, nothing, LASTING(MILLISECOND_NS, poll(NULL, 0, 1)), 0);
ROW(ppoll, nothing, LASTING(WAIT_NS, poll_unmasked()), 0);
ROW(pselect, nothing, LASTING(WAIT_NS, pselect(0, NULL, NULL, NULL, WAIT, NULL)), 0);
ROW(epoll_wait, empty_epoll,
    LASTING(MILLISECOND_NS, epoll_wait(kit->fd, &(struct epoll_event){0}, 1, 1)), 0);
ROW(epoll_pwait2, empty_epoll,
    LASTING(WAIT_NS, syscall(SYS_epoll_pwait2, kit->fd, buffer, 1, WAIT, NULL, 0)), 0);
ROW(futex, nothing, syscall(SYS_futex, &kit->fd, FUTEX_WAIT_PRIVATE, kit->fd, WAIT), -ETIMEDOUT);
ROW(sigtimedwait, nothing, wait_for_signal(SIGURG), -EAGAIN);
ROW(read_timerfd, timer, LASTING(WAIT_NS, wait_for_timer(kit->fd)), sizeof(uint64_t));

/** If this kernel has no AIO, the row's own call says so. */
static void aio_context(struct kit *kit)
{
    one_file(kit);
    syscall(SYS_io_setup, 2, &kit->data);
}

/** Start one read and wait for @wanted, so that with two the wait holds a part of its batch. */
static long read_with_aio(struct kit *kit, long wanted)
{
    struct iocb request = {
        .aio_fildes = kit->fd, .aio_buf = (uintptr_t)buffer, .aio_nbytes = MEDIUM};
    struct io_event events[2];
    if (syscall(SYS_io_submit, kit->data, 1, &(struct iocb *){&request}) != 1)
        return -1;
    long count = syscall(SYS_io_getevents, kit->data, wanted, 2, events, WAIT);
    return count == 1 ? events[0].res : count;
}

ROW(aio_read, aio_context, read_with_aio(kit, 1), MEDIUM);
ROW(aio_part_of_batch, aio_context, LASTING(WAIT_NS, read_with_aio(kit, 2)), MEDIUM);

struct ring {
    int fd, error;
    struct io_uring_sqe *entry;
    atomic_uint *submitted, *completed, *reaped;
};

static void *map_ring(int fd, size_t size, off_t offset)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    REQUIRE(start != MAP_FAILED);
    return start;
}

/** A ring of one entry, so its array of indices is right as the kernel zeroed it. */
static void uring(struct kit *kit)
{
    static struct ring ring;
    struct io_uring_params layout = {0};
    kit->data = &ring;
    ring.fd = syscall(SYS_io_uring_setup, 1, &layout);
    if (ring.fd < 0) {
        ring.error = errno;
        return;
    }
    char *requests = map_ring(ring.fd, layout.sq_off.array + sizeof(int), IORING_OFF_SQ_RING);
    char *answers = map_ring(ring.fd, layout.cq_off.cqes, IORING_OFF_CQ_RING);
    ring.entry = map_ring(ring.fd, sizeof(*ring.entry), IORING_OFF_SQES);
    ring.submitted = (atomic_uint *)(requests + layout.sq_off.tail);
    ring.completed = (atomic_uint *)(answers + layout.cq_off.tail);
    ring.reaped = (atomic_uint *)(answers + layout.cq_off.head);
}

/** Submit a timeout and wait for it in one call. Returns the completions that were there after. */
static long wait_in_ring(struct ring *ring)
{
    if (ring->error)
        return as_system_call(ring->error);
    static const struct __kernel_timespec timeout = {.tv_nsec = WAIT_NS};
    *ring->entry =
        (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&timeout, .len = 1};
    ++*ring->submitted;
    REQUIRE(syscall(SYS_io_uring_enter, ring->fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    long completions = *ring->completed - *ring->reaped;
    while (*ring->completed == *ring->reaped)
        syscall(SYS_io_uring_enter, ring->fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    ++*ring->reaped;
    return completions;
}

ROW(io_uring_enter, uring, wait_in_ring(kit->data), 1);
