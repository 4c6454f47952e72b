#include "sampler/trigger.h"

#include <signal.h>

#include "sampler/perf_event.h"
#include "sampler/thread_files.h"

/*
 * SIGURG is ignored by default, but Go handles it and many servers block it. Those get the signal
 * with which glibc and Go reach all threads for setuid(). pthread_sigmask() never blocks it, and
 * its handlers do nothing unasked; but without one it kills.
 */
#define SIGSETXID 33
/* Were the queue full, the kernel would send SIGIO in its place, which kills too. */
#define ROOM_FOR_SIGNALS 64
/* A thread that blocks signals shows another mask while it is in epoll_pwait() or the like. */
#define READINGS_TO_TRUST 8

static bool ignores_sigurg(struct sampler_thread *thread)
{
    if ((thread->stat.blocked_signals | thread->stat.caught_signals) & signal_bit(SIGURG))
        thread->trigger.distrust = READINGS_TO_TRUST;
    return !thread->trigger.distrust;
}

/** The handler runs only if we die with the signal on its way, but a sandbox might forbid that. */
static bool may_take_sigsetxid(struct sampler_thread *thread)
{
    const struct proc_status *status = &thread->status;
    return thread_needs_stops(thread) && thread_files_read_status(thread) &&
           status->caught_signals & ~status->blocked_signals & signal_bit(SIGSETXID) &&
           (!status->has_seccomp || thread_plan(thread)->runs_signal_handlers) &&
           status->queued_signals + ROOM_FOR_SIGNALS < status->signal_limit;
}

bool trigger_prepare(struct sampler_thread *thread)
{
    struct trigger *trigger = &thread->trigger;
    trigger->distrust -= trigger->distrust > 0;
    int signal = ignores_sigurg(thread) ? SIGURG : may_take_sigsetxid(thread) ? SIGSETXID : 0;
    if (signal != trigger->signal)
        trigger_close(thread);
    if (signal && trigger->fd < 0 && descriptors_take_if_plenty()) {
        trigger->fd = perf_open_trigger(thread->tid, signal, TRIGGER_PERIOD_NS);
        if (trigger->fd < 0)
            descriptors_give_back();
    }
    trigger->signal = signal;
    return trigger->fd >= 0;
}

bool trigger_arm(struct sampler_thread *thread)
{
    return (thread->trigger.signal != SIGURG || ignores_sigurg(thread)) &&
           perf_run_once(thread->trigger.fd);
}

int64_t trigger_take_time(struct sampler_thread *thread)
{
    return perf_take_count(thread->trigger.fd, TRIGGER_PERIOD_NS);
}

void trigger_close(struct sampler_thread *thread)
{
    if (thread->trigger.fd >= 0)
        descriptors_give_back();
    cleanup_close(&thread->trigger.fd);
}
