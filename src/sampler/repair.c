#include "sampler/repair.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "arch/syscalls.h"
#include "proc/proc_text.h"
#include "util/macros.h"
#include "util/text.h"

/** A signal frame ends within this of the stack pointer, with vectors of any length. */
#define SIGNAL_FRAME_REACH (16 * KIB)
#define READ_STEP (2 * KIB)
#define LOWEST_ADDRESS (32 * KIB)

static bool read_memory(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){buffer, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

void repair_read_code(void *opaque)
{
    struct call_code *code = opaque;
    code->is_read = read_memory(code->tid, code->start, code->bytes, sizeof(code->bytes));
}

static bool read_status(pid_t tid, struct proc_status *status_ret)
{
    char text[PROC_STATUS_SIZE];
    return tracer_read_file(tid, "status", text, sizeof(text)) &&
           proc_parse_status(text, status_ret);
}

static bool may_be_in_sandbox(pid_t tid)
{
    struct proc_status status;
    return !read_status(tid, &status) || status.has_seccomp;
}

static void confirm_call(struct tracer_event *event, const struct call_code *code)
{
    struct stopped_state *state = &event->state;
    struct call_code own = repair_code_of(event);
    if (!code && (state->call_result == -EINTR ||
                  (syscall_resumes_as_another(&state->call) && may_be_in_sandbox(event->tid))))
        repair_read_code(&own);
    code = code ?: &own;
    struct tracee tracee = tracer_tracee(event->tid);
    if (code->is_read)
        arch_thread.confirm_call(&tracee, code->bytes, state);
    else
        state->call.number = SYSCALL_NONE;
}

static bool first_argument_fits(const struct tracer_event *event)
{
    const struct syscall_state *call = &event->state.call;
    unsigned traits = syscall_traits(call->number);
    if (traits & SYSCALL_ON_ADDRESS)
        return call->arguments[0] >= LOWEST_ADDRESS;
    if (call->arguments[0] > INT32_MAX)
        return false;
    if (!(traits & (SYSCALL_ON_EPOLL | SYSCALL_ON_SOCKET | SYSCALL_ON_DESCRIPTOR)))
        return true;
    char path[64], object[32] = "";
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", event->tid, (int)call->arguments[0]);
    return readlink(path, object, sizeof(object) - 1) > 0 &&
           text_starts_with(object, traits & SYSCALL_ON_EPOLL    ? "anon_inode:[eventpoll]"
                                    : traits & SYSCALL_ON_SOCKET ? "socket:"
                                                                 : "");
}

/** A handler on an alternate stack leaves no frame here, but it blocks its signal while it runs. */
static bool may_follow_handler(const struct tracer_event *event, uint64_t blocked_before)
{
    uint64_t blocked, sp = event->state.registers.value[REGISTER_SP];
    if (!tracer_read_mask(event->tid, &blocked) || blocked_before & ~blocked)
        return true;
    unsigned char below[SIGNAL_FRAME_REACH];
    size_t size = 0;
    while (size < sizeof(below) && read_memory(event->tid, sp - size - READ_STEP,
                                               below + sizeof(below) - size - READ_STEP, READ_STEP))
        size += READ_STEP;
    return arch_thread.has_signal_frame(below + sizeof(below) - size, size, &event->state);
}

/**
 * Whether the EINTR of a call that only the code has told of is the stop's. If that is uncertain
 * the call stands as it is, and will count as disturbed.
 */
static bool is_own_eintr(struct tracer_event *event, uint64_t blocked_before)
{
    struct syscall_state *call = &event->state.call;
    unsigned traits = syscall_traits(call->number);
    bool leaks = traits & SYSCALL_LEAKS_EINTR,
         is_lost = call->arguments[0] == SYSCALL_LOST_ARGUMENT;
    if (traits & SYSCALL_RESUMES || (leaks && !is_lost && !first_argument_fits(event))) {
        call->number = SYSCALL_NONE;
        return false;
    }
    bool is_doubtful = may_follow_handler(event, blocked_before);
    if (is_doubtful && !leaks)
        call->number = SYSCALL_NONE;
    return !is_doubtful && !is_lost;
}

/**
 * A call that is repeated whatever comes must not hide a signal. So none may be due, and one that
 * only the call's own mask lets in has to wait until the call is made again.
 */
static bool keep_signals_out(const struct tracer_event *event)
{
    struct proc_status status;
    if (!read_status(event->tid, &status))
        return true;
    /* Another thread may take the process's signal, and this one then dies in its sandbox. */
    bool is_eintr = event->state.call_result == -EINTR;
    uint64_t due =
        (status.pending_signals | (is_eintr ? status.shared_signals : 0)) & ~status.blocked_signals;
    if (event->signal)
        due |= UINT64_C(1) << (event->signal - 1);
    if (due & status.caught_signals)
        return false;
    uint64_t blocked;
    if (tracer_read_mask(event->tid, &blocked) && blocked != status.blocked_signals)
        tracer_set_mask(event->tid, blocked);
    return true;
}

static bool is_broken(const struct tracer_event *event)
{
    const struct stopped_state *state = &event->state;
    if (state->call_result == -EINTR)
        return syscall_traits(state->call.number) & SYSCALL_LEAKS_EINTR;
    return state->call_result == -ERESTART_RESTARTBLOCK &&
           state->call.number != SYS_restart_syscall && !tracer_is_stop_signal(event->signal) &&
           may_be_in_sandbox(event->tid);
}

void repair_call(struct tracer_event *event, const struct call_code *code, uint64_t blocked_before)
{
    struct stopped_state *state = &event->state;
    bool is_guess = repair_needs_code();
    if (is_guess && state->call.number != SYSCALL_NONE)
        confirm_call(event, code);
    if (state->call.number == SYSCALL_NONE)
        return;

    bool is_eintr = state->call_result == -EINTR;
    bool is_ours = !is_guess || !is_eintr || is_own_eintr(event, blocked_before);
    event->interrupted =
        state->call.number != SYSCALL_NONE && (is_eintr || syscall_is_restart(state->call_result));
    if (!is_ours || event->job_control || !is_broken(event))
        return;
    struct tracee tracee = tracer_tracee(event->tid);
    if (!is_guess || keep_signals_out(event))
        arch_thread.repeat_call(&tracee, state);
    state->call_result = -ERESTARTNOHAND;
}
