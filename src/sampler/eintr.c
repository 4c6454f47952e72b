#include "sampler/eintr.h"

#include <stdio.h>
#include <sys/syscall.h>

#include "util/macros.h"
#include "util/text.h"

/** A signal frame ends within this of the stack pointer, with vectors of any length. */
#define SIGNAL_FRAME_REACH (16 * KIB)
#define READ_STEP (2 * KIB)

#define DESCRIPTORS_SEARCHED 256
#define EPOLL_TIMEOUT_ARGUMENT 3
#define EPOLL_MASK_ARGUMENT 4
#define BRIEF_POLL_MS 1000

#define UNBLOCKABLE (signal_bit(SIGKILL) | signal_bit(SIGSTOP))
/** Faults, and the two signals of the C library: their handlers do not come back to a failed call.
 */
#define NEVER_END_CALLS                                                                            \
    (signal_bit(SIGILL) | signal_bit(SIGABRT) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |          \
     signal_bit(SIGSEGV) | signal_bit(32) | signal_bit(33))

/** Whether @argument can be the first of a call with those @traits. */
static bool fits(pid_t tid, unsigned traits, uint64_t argument)
{
    if (!(traits & (SYSCALL_ON_EPOLL | SYSCALL_ON_SOCKET | SYSCALL_ON_DESCRIPTOR)))
        return true;
    char path[64], object[32] = "";
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, (int)argument);
    return argument <= INT32_MAX && readlink(path, object, sizeof(object) - 1) > 0 &&
           text_starts_with(object, traits & SYSCALL_ON_EPOLL    ? "anon_inode:[eventpoll]"
                                    : traits & SYSCALL_ON_SOCKET ? "socket:"
                                                                 : "");
}

/** The only descriptor that the call can have been on, or SYSCALL_LOST_ARGUMENT. */
static uint64_t find_only_descriptor(pid_t tid, unsigned traits, const struct proc_status *status)
{
    uint64_t found = SYSCALL_LOST_ARGUMENT;
    if (!(traits & (SYSCALL_ON_EPOLL | SYSCALL_ON_SOCKET)) ||
        status->descriptor_slots > DESCRIPTORS_SEARCHED)
        return found;
    for (int64_t fd = 0; fd < status->descriptor_slots; fd++) {
        if (!fits(tid, traits, fd))
            continue;
        if (found != SYSCALL_LOST_ARGUMENT)
            return SYSCALL_LOST_ARGUMENT;
        found = fd;
    }
    return found;
}

/** An event loop keeps to its descriptor, but one place may read from many sockets. */
static uint64_t infer_argument(const struct tracer_event *event, const struct sightings *sightings,
                               const struct proc_status *status)
{
    const struct stopped_state *state = &event->state;
    unsigned traits = syscall_traits(state->call.number);
    uint64_t seen = sightings_only_argument(sightings, &state->registers, &state->call);
    return traits & SYSCALL_ON_EPOLL && fits(event->tid, traits, seen)
               ? seen
               : find_only_descriptor(event->tid, traits, status);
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

/** Its caller will soon wake anyway, and see what a handler has left for it. */
static bool is_brief_poll(const struct syscall_state *call)
{
    return call->number == SYS_epoll_pwait &&
           (uint32_t)call->arguments[EPOLL_TIMEOUT_ARGUMENT] <= BRIEF_POLL_MS;
}

enum eintr_cause eintr_find_cause(struct tracer_event *event, const struct eintr_history *history)
{
    struct stopped_state *state = &event->state;
    unsigned traits = syscall_traits(state->call.number);
    struct proc_status status;
    uint64_t blocked_afterwards, *first = &state->call.arguments[0];
    if (traits & SYSCALL_RESUMES)
        return EINTR_BY_SIGNAL;
    if (!tracer_read_status(event->tid, &status) ||
        !tracer_read_mask(event->tid, &blocked_afterwards))
        return EINTR_UNCERTAIN;
    bool is_lost = *first == SYSCALL_LOST_ARGUMENT;
    if (has_dropped_its_mask(event, status.blocked_signals) ||
        (!is_lost && !fits(event->tid, traits, *first)))
        return EINTR_BY_SIGNAL;

    /* A handler blocks its signal while it runs. A frame may be left over from an earlier one. */
    bool has_own_mask = status.blocked_signals != blocked_afterwards;
    if (!has_own_mask &&
        (history->blocked_signals & ~blocked_afterwards || has_signal_frame(event)))
        return traits & SYSCALL_LEAKS_EINTR ? EINTR_UNCERTAIN : EINTR_BY_SIGNAL;

    /*
     * One on an alternate stack may have left no trace but the kernel's record of the first
     * argument. So that has to be there, and has to have a witness.
     */
    bool is_certain = has_own_mask || !(status.caught_signals & ~NEVER_END_CALLS);
    if (!state->kernel_gives_argument) {
        if (!is_certain && !is_brief_poll(&state->call))
            return EINTR_UNCERTAIN;
        if (is_lost)
            *first = infer_argument(event, &history->sightings, &status);
        return *first == SYSCALL_LOST_ARGUMENT ? EINTR_UNCERTAIN : EINTR_BY_STOP;
    }
    is_certain = is_certain || state->code_gives_argument ||
                 sightings_have(&history->sightings, &state->registers, &state->call) ||
                 find_only_descriptor(event->tid, traits, &status) == *first;
    return is_certain ? EINTR_BY_STOP : EINTR_UNCERTAIN;
}
