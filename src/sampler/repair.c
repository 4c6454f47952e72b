#include "sampler/repair.h"

#include <errno.h>
#include <sys/syscall.h>

void repair_read_code(void *opaque)
{
    struct call_code *code = opaque;
    code->is_read = tracer_read_memory(code->tid, code->start, code->bytes, sizeof(code->bytes));
}

static bool may_be_in_sandbox(pid_t tid)
{
    struct proc_status status;
    return !tracer_read_status(tid, &status) || status.has_seccomp;
}

static void confirm_call(struct tracer_event *event, const struct call_code *code)
{
    struct stopped_state *state = &event->state;
    struct call_code own = repair_code_of(event);
    if (!code && (state->call_result == -EINTR ||
                  (syscall_resumes_as_another(&state->call) && may_be_in_sandbox(event->tid)))) {
        repair_read_code(&own);
        code = &own;
    }
    struct tracee tracee = tracer_tracee(event->tid);
    if (code && !code->is_read)
        state->call.number = SYSCALL_NONE;
    else
        arch_thread.confirm_call(&tracee, code ? code->bytes : NULL, state);
}

/**
 * A call that is repeated whatever comes must not hide a signal. So none may be due, and one that
 * only the call's own mask lets in has to wait until the call is made again.
 */
static bool keep_signals_out(const struct tracer_event *event)
{
    struct proc_status status;
    if (!tracer_read_status(event->tid, &status))
        return true;
    /* Another thread may take the process's signal, and this one then dies in its sandbox. */
    bool is_eintr = event->state.call_result == -EINTR;
    uint64_t due =
        (status.pending_signals | (is_eintr ? status.shared_signals : 0)) & ~status.blocked_signals;
    if (event->signal)
        due |= signal_bit(event->signal);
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

void repair_call(struct tracer_event *event, const struct call_code *code,
                 const struct eintr_history *history)
{
    struct stopped_state *state = &event->state;
    bool is_guess = repair_needs_code();
    if (is_guess && state->call.number != SYSCALL_NONE)
        confirm_call(event, code);
    if (state->call.number == SYSCALL_NONE)
        return;
    bool is_eintr = state->call_result == -EINTR;
    /* If the cause is uncertain the call stands as it is, and will count as disturbed. */
    enum eintr_cause cause =
        is_guess && is_eintr ? eintr_find_cause(event, history) : EINTR_BY_STOP;
    if (cause == EINTR_BY_SIGNAL) {
        state->call.number = SYSCALL_NONE;
        return;
    }

    event->interrupted = is_eintr || syscall_is_restart(state->call_result);
    if (cause != EINTR_BY_STOP || event->job_control || !is_broken(event))
        return;
    struct tracee tracee = tracer_tracee(event->tid);
    if (!is_guess || keep_signals_out(event))
        arch_thread.repeat_call(&tracee, state);
    state->call_result = -ERESTARTNOHAND;
}
