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

/*
 * Within ppoll(), sigtimedwait() and the like, /proc shows that call's signal mask. Our signal
 * would stay pending under the thread's real one, and end its next such call. So it takes a run of
 * readings to trust a mask, and a longer one for a thread that is often in the kernel.
 */
#define FEW_READINGS 4
#define MANY_READINGS 24
#define LOW_SYSTEM_SHARE 0.1
#define DISTRUST_READINGS 16 /* more, for each one that finds the signal blocked */
#define DEEPEST_DISTRUST (-256)

static bool distrust(int *trust)
{
    *trust = MAX(MIN(*trust, 0) - DISTRUST_READINGS, DEEPEST_DISTRUST);
    return false;
}

static bool is_trusted(const struct sampler_thread *thread, int trust)
{
    bool is_rarely_in_kernel = thread->stat.cpu_ticks >= HABITS_TELLING_TICKS &&
                               habits_system_share(&thread->habits) < LOW_SYSTEM_SHARE;
    return trust >= (is_rarely_in_kernel ? FEW_READINGS : MANY_READINGS);
}

/** Update its `status`. False if it may have been woken and still be in its call, for want of a
 * core. */
static bool read_mask_at_work(struct sampler_thread *thread)
{
    struct trigger *trigger = &thread->trigger;
    bool is_on_a_core = thread_files_is_on_a_core(thread);
    int64_t sleeps = thread->status.voluntary_switches - thread->stops;
    bool was_preempted = sleeps == trigger->sleeps && thread->sched.run_ns > trigger->run_ns;
    trigger->sleeps = sleeps;
    trigger->run_ns = thread->sched.run_ns;
    return is_on_a_core || was_preempted;
}

static bool earn_trust(struct sampler_thread *thread, int signal, int *trust)
{
    for (int i = 0; i < MANY_READINGS; i++) {
        bool counts = read_mask_at_work(thread);
        if (thread->status.blocked_signals & signal_bit(signal))
            return distrust(trust);
        *trust = MIN(*trust + counts, MANY_READINGS);
        if (!counts || is_trusted(thread, *trust))
            break;
    }
    return is_trusted(thread, *trust);
}

static bool shows_sigurg_ignored(struct sampler_thread *thread)
{
    return !((thread->stat.blocked_signals | thread->stat.caught_signals) & signal_bit(SIGURG)) ||
           distrust(&thread->trigger.sigurg_trust);
}

static bool ignores_sigurg(struct sampler_thread *thread)
{
    int *trust = &thread->trigger.sigurg_trust;
    return shows_sigurg_ignored(thread) &&
           (is_trusted(thread, *trust) || earn_trust(thread, SIGURG, trust));
}

/** The handler runs only if we die with the signal on its way, but a sandbox might forbid that. */
static bool may_take_sigsetxid(struct sampler_thread *thread)
{
    const struct proc_status *status = &thread->status;
    return thread_needs_stops(thread) && thread->trigger.sigurg_trust < 0 &&
           earn_trust(thread, SIGSETXID, &thread->trigger.sigsetxid_trust) &&
           status->caught_signals & signal_bit(SIGSETXID) &&
           (!status->has_seccomp || thread_plan(thread)->runs_signal_handlers) &&
           status->queued_signals + ROOM_FOR_SIGNALS < status->signal_limit;
}

bool trigger_prepare(struct sampler_thread *thread, int64_t period_ns)
{
    struct trigger *trigger = &thread->trigger;
    int signal = ignores_sigurg(thread) ? SIGURG : may_take_sigsetxid(thread) ? SIGSETXID : 0;
    if (signal != trigger->signal)
        trigger_close(thread);
    if (signal && trigger->fd < 0 && descriptors_take_if_plenty()) {
        trigger->fd = perf_open_trigger(thread->tid, signal, period_ns);
        trigger->period_ns = period_ns;
        if (trigger->fd < 0)
            descriptors_give_back();
    }
    trigger->signal = signal;
    return trigger->fd >= 0;
}

bool trigger_arm(struct sampler_thread *thread)
{
    return (thread->trigger.signal != SIGURG || shows_sigurg_ignored(thread)) &&
           perf_run_once(thread->trigger.fd);
}

void trigger_rewind(struct sampler_thread *thread, int64_t period_ns)
{
    thread->trigger.misses = 0;
    if (perf_begin_period(thread->trigger.fd, period_ns))
        thread->trigger.period_ns = period_ns;
}

int64_t trigger_take_time(struct sampler_thread *thread)
{
    int64_t before_ns = thread->trigger.count_ns;
    thread->trigger.count_ns = perf_read_count(thread->trigger.fd);
    return MAX(thread->trigger.count_ns - before_ns, -1);
}

void trigger_close(struct sampler_thread *thread)
{
    descriptors_close(&thread->trigger.fd);
    thread->trigger.count_ns = 0;
}
