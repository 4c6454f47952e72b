#include "sampler/eintr.h"

#include <stdio.h>

#include "util/macros.h"
#include "util/text.h"

/** A signal frame ends within this of the stack pointer, with vectors of any length. */
#define SIGNAL_FRAME_REACH (16 * KIB)
#define READ_STEP (2 * KIB)

#define DESCRIPTORS_SEARCHED 64
#define EPOLL_MASK_ARGUMENT 4

#define UNBLOCKABLE (signal_bit(SIGKILL) | signal_bit(SIGSTOP))
/** Faults, and the two signals of the C library: their handlers do not come back to a failed call.
 */
#define NEVER_END_CALLS                                                                            \
    (signal_bit(SIGILL) | signal_bit(SIGABRT) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |          \
     signal_bit(SIGSEGV) | signal_bit(32) | signal_bit(33))

struct object_kind {
    char text[24];
};

/** What descriptor @fd is, as "socket" or "anon_inode:[eventpoll]"; empty if it is not open. */
static struct object_kind kind_of(pid_t tid, uint64_t fd)
{
    struct object_kind kind = {""};
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)fd);
    if (fd <= INT32_MAX && readlink(path, kind.text, sizeof(kind.text) - 1) > 0 &&
        !text_starts_with(kind.text, "anon_inode:"))
        kind.text[kind.text[0] == '/' ? 1 : strcspn(kind.text, ":")] = '\0';
    return kind;
}

static bool fits(unsigned traits, const struct object_kind *kind)
{
    if (traits & SYSCALL_ON_EPOLL)
        return strcmp(kind->text, "anon_inode:[eventpoll]") == 0;
    return traits & SYSCALL_ON_SOCKET ? strcmp(kind->text, "socket") == 0 : kind->text[0];
}

/** Whether the call can have been on no other descriptor. Only then is its kind certain. */
static bool is_only_one(pid_t tid, unsigned traits, uint64_t fd, const struct object_kind *kind)
{
    if (fd >= DESCRIPTORS_SEARCHED || !(traits & SYSCALL_ON_EPOLL || fits(SYSCALL_ON_SOCKET, kind)))
        return false;
    for (uint64_t other = 0; other < DESCRIPTORS_SEARCHED; other++) {
        if (other != fd && strcmp(kind_of(tid, other).text, kind->text) == 0)
            return false;
    }
    return true;
}

static bool has_signal_frame(const struct tracer_event *event)
{
    unsigned char below[SIGNAL_FRAME_REACH];
    uint64_t sp = event->state.registers.value[REGISTER_SP];
    size_t size = 0;
    while (size < sizeof(below) &&
           tracer_read_memory(event->tid, sp - size - READ_STEP,
                              below + sizeof(below) - size - READ_STEP, READ_STEP))
        size += READ_STEP;
    return arch_thread.has_signal_frame(below + sizeof(below) - size, size, &event->state);
}

/** A call's own mask lasts until its EINTR has been dealt with. */
static bool has_dropped_its_mask(const struct tracer_event *event, uint64_t blocked)
{
    const struct syscall_state *call = &event->state.call;
    uint64_t address = call->arguments[EPOLL_MASK_ARGUMENT], own;
    return syscall_traits(call->number) & SYSCALL_ON_EPOLL && address &&
           tracer_read_memory(event->tid, address, &own, sizeof(own)) &&
           (own ^ blocked) & ~UNBLOCKABLE;
}

enum eintr_cause eintr_find_cause(const struct tracer_event *event,
                                  const struct eintr_history *history)
{
    const struct syscall_state *call = &event->state.call;
    unsigned traits = syscall_traits(call->number);
    struct proc_status status;
    uint64_t blocked_afterwards, first = call->arguments[0];
    if (traits & SYSCALL_RESUMES)
        return EINTR_BY_SIGNAL;
    if (first == SYSCALL_LOST_ARGUMENT || !tracer_read_status(event->tid, &status) ||
        !tracer_read_mask(event->tid, &blocked_afterwards))
        return EINTR_UNCERTAIN;
    if (status.blocked_signals != blocked_afterwards)
        return EINTR_BY_STOP;

    bool is_on_descriptor = traits & (SYSCALL_ON_EPOLL | SYSCALL_ON_SOCKET | SYSCALL_ON_DESCRIPTOR);
    struct object_kind kind = kind_of(event->tid, first);
    if (has_dropped_its_mask(event, status.blocked_signals) ||
        (is_on_descriptor && !fits(traits, &kind)))
        return EINTR_BY_SIGNAL;

    /* A handler blocks its signal while it runs. A frame may be left over from an earlier one. */
    if (history->blocked_signals & ~blocked_afterwards || has_signal_frame(event))
        return traits & SYSCALL_LEAKS_EINTR ? EINTR_UNCERTAIN : EINTR_BY_SIGNAL;

    /*
     * One on an alternate stack may have left no trace. With the right argument a repeat then does
     * no harm, since the signal might as well have come just before the call.
     */
    bool is_safe = !(status.caught_signals & ~NEVER_END_CALLS) ||
                   sightings_have(&history->sightings, &event->state.registers, call) ||
                   (is_on_descriptor && is_only_one(event->tid, traits, first, &kind));
    return is_safe ? EINTR_BY_STOP : EINTR_UNCERTAIN;
}
