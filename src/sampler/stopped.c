#include "sampler/stopped.h"

#include <sys/syscall.h>

#include "sampler/guard.h"
#include "sampler/repair.h"
#include "sampler/thread_files.h"
#include "sampler/trigger.h"

#define KERNEL_USER_NS (3 * NS_PER_S)

/*
 * An errand lengthens each pause, and without real-time priority the handing over may lose us the
 * core in the middle of one. So it takes a sign that another thread may hold the lock.
 */
bool stopped_needs_errand(const struct session *session, const struct sampler_thread *thread)
{
    const struct sampler_process *owner = thread->owner;
    const struct kernel_user *other =
        &owner->kernel_users[owner->kernel_users[0].tid == thread->tid];
    return owner->has_slow_lock || (session->priority.is_real_time && other->tid &&
                                    session->ticker.tick_ns - other->seen_ns < KERNEL_USER_NS);
}

static struct verdict judge(struct sampler_thread *thread, struct stop_facts *stop)
{
    stop->totals = thread->totals;
    stop->earlier_stops = thread->stops;
    stop->switches_before = thread->switches;
    /* On our own core the next stop is likely to need them, to compare with. */
    if (verdict_needs_switches(stop) || (stop->asked.on_our_core && !stop->asked.trigger_signal))
        thread_files_read_switches(thread);
    stop->switches = thread->switches;
    return verdict_of(stop);
}

static void note_stop(struct session *session, struct sampler_thread *thread,
                      const struct stop_facts *stop, const struct thread_event *sample)
{
    thread->stops++;
    thread->paused_ns += sample->pause_ns;
    if (!stop->asked.for_registers)
        thread->waking.state = 0;
    thread->thread_pointer = sample->snapshot.thread_pointer;
    thread->last_stop =
        (struct last_stop){stop->asked.interrupt_ns, stop->released_ns, sample->snapshot.registers};
    if (!sample->snapshot.range_count)
        return;
    thread->is_stale = false;
    if (stop->asked.trigger_signal)
        return;

    bool is_waiting = sample->kind == SAMPLE_WAITING;
    if ((stop->asked.on_our_core || stop->asked.contended) && thread->slept_ns &&
        stop->stopped_ns - thread->slept_ns < NS_PER_S)
        session->ticker.reordered_ns = stop->stopped_ns;
    if (is_waiting)
        thread->slept_ns = stop->stopped_ns;
    thread->stat.state = sample->state;
    thread->resting_runs = stop->sched.runs; /* it stays here until it gets a core again */
    thread->resting_hash = is_waiting ? stack_copy_hash(session->copier, &sample->snapshot) : 0;
    thread->moved_after_ns = 0;
    thread->is_runnable = false;
}

static enum sample_kind kind_of(const struct session *session, const struct sampler_thread *thread,
                                const struct snapshot *snapshot, enum sample_kind judged)
{
    if (!snapshot->range_count)
        return SAMPLE_NONE;
    if (judged != SAMPLE_TRIGGERED && judged != SAMPLE_NONE)
        return judged;
    if (session_is_single_pass(session))
        return SAMPLE_RUNNING;
    return judged == SAMPLE_TRIGGERED && thread->clock.was_refused ? SAMPLE_ONLY_USER : judged;
}

static void send_sample(struct session *session, struct sampler_thread *thread,
                        struct stop_facts *stop, const struct snapshot *snapshot)
{
    struct event event = outbox_thread_event(thread);
    struct thread_event *sample = &event.thread;
    event.time_ns = stop->asked.blocked ? stop->stopped_ns : stop->asked.interrupt_ns;
    sample->snapshot = *snapshot;
    /* This too can wait for the lock, which must not happen while another thread may stop. */
    if (snapshot->range_count && !session->stops.pending.count)
        sample->snapshot.code_inode =
            thread_files_query_inode(thread, snapshot->registers.value[REGISTER_PC]);
    struct verdict verdict = judge(thread, stop);
    sample->kind = kind_of(session, thread, snapshot, verdict.kind);
    sample->period_ns = verdict.period_ns;
    sample->pause_ns = verdict.pause_ns;
    sample->replaces =
        stop->asked.for_registers || (thread->is_stale && session_is_single_pass(session));
    if (sample->kind == SAMPLE_WAITING && !stop->asked.for_registers)
        sample->state = stop->job_control ? 'T' : 'S';
    if (sample->kind == SAMPLE_NONE)
        snapshot_drop_memory(&sample->snapshot);
    note_stop(session, thread, stop, sample);

    /* It has left the program that the tool knows, or failed to. */
    if (stop->call == SYS_execve || stop->call == SYS_execveat) {
        thread_event_drop_snapshot(sample);
        thread->thread_pointer = 0;
    }
    outbox_send_thread(&session->outbox, thread, &event);
}

struct copy_job {
    struct stack_copier *copier;
    struct stack_source source;
    struct snapshot snapshot;
};

static void run_copy(void *opaque)
{
    struct copy_job *job = opaque;
    stack_copy(job->copier, job->source, (struct stack_range){0}, &job->snapshot);
}

/** False if that stalled; @job is then in use until the errand is over. */
static bool copy_by_errand(struct session *session, struct copy_job *job, struct snapshot *snapshot)
{
    job->snapshot = *snapshot;
    errand_begin(&session->stops.errand, run_copy, job);
    if (!errand_await(&session->stops.errand))
        return false;
    *snapshot = job->snapshot;
    return true;
}

/** False if reading @code stalled; that is then in use until the errand is over. */
static bool settle_call(struct session *session, bool by_errand,
                        const struct eintr_history *history, struct tracer_event *event,
                        struct call_code *code)
{
    bool reads = repair_needs_code() && !session->stops.is_stalled, has_stalled = false;
    if (reads && by_errand) {
        errand_begin(&session->stops.errand, repair_read_code, code);
        has_stalled = !errand_await(&session->stops.errand);
    } else if (reads) {
        repair_read_code(code);
    }
    repair_call(event, reads && !has_stalled ? code : NULL, history);
    return !has_stalled;
}

/** Returns whether the stop is the doing of a trigger that is still open. */
static bool settle_trigger(const struct trigger_pace *pace, struct sampler_thread *thread,
                           const struct pending_stop *asked, struct tracer_event *event)
{
    bool is_ours = asked->trigger_signal && event->signal == asked->trigger_signal &&
                   event->is_from_descriptor;
    /* SIGURG goes on to be ignored. It is not queued, so a real one may have merged with it. */
    if (is_ours && event->signal != SIGURG)
        event->signal = 0;
    if (!thread || !asked->trigger_signal)
        return false;
    if (is_ours && !asked->is_given_up)
        trigger_rewind(thread, trigger_pace_period_ns(pace));
    else
        trigger_close(thread);
    return thread->trigger.fd >= 0;
}

/** Without us, a signal that the thread ignores would have been dropped when it was sent. */
static bool takes_ignored_signal(const struct sampler_thread *thread,
                                 const struct tracer_event *event)
{
    if (!event->signal || event->is_from_descriptor || event->signal > PROC_STAT_SIGNALS)
        return false;
    uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    return (thread->stat.ignored_signals | (by_default & ~thread->stat.caught_signals)) &
           signal_bit(event->signal);
}

/** A stop that only a handled signal or job control brought about did nothing to the call. */
static void watch_for_harm(struct session *session, struct sampler_thread *thread,
                           const struct stop_facts *stop, const struct tracer_event *event,
                           const struct snapshot *snapshot)
{
    bool is_ignored = takes_ignored_signal(thread, event);
    thread->owner->gets_ignored_signals |= is_ignored;
    bool was_interrupted = !stop->asked.trigger_signal && !event->job_control;
    if (was_interrupted || is_ignored)
        session->stops.disturbed_calls += guard_note_stop(thread, snapshot, stop->call_result);
}

/** The thread is stopped for as long as this takes to reach tracer_release(). */
void stopped_handle(struct session *session, struct sampler_thread *thread,
                    const struct pending_stop *asked, struct tracer_event *event,
                    void (*sit_out_errand)(struct session *session))
{
    int64_t stopped_ns = clock_now_ns();
    bool by_errand = thread && stopped_needs_errand(session, thread) &&
                     !session->stops.is_stalled && errand_prepare(&session->stops.errand);
    /* Its registers can be read only once it has left its core, and a copy fits into that wait. */
    struct stack_range ahead = {0};
    if (thread && !asked->on_our_core && !by_errand && !session->stops.is_stalled)
        ahead = stack_copy_ahead(session->copier, thread_stack_source(thread));
    bool has_registers = tracer_read_registers(event);
    struct eintr_history history = {.blocked_signals = asked->blocked_signals};
    if (thread)
        history.sightings = thread->guard.sightings;
    struct call_code code = repair_code_of(event);
    bool has_stalled = has_registers && !settle_call(session, by_errand, &history, event, &code);
    bool awaits_code = has_stalled;
    bool has_fired = settle_trigger(&session->stops.pace, thread, asked, event);
    if (!has_registers || !thread) {
        tracer_release(event);
        return;
    }

    struct snapshot snapshot = {.registers = event->state.registers,
                                .syscall = event->state.call,
                                .thread_pointer = event->state.thread_pointer};
    struct stop_facts stop = {
        .asked = *asked,
        .stopped_ns = stopped_ns,
        .sched = asked->at_interrupt,
        .ticks = session->ticker.ticks,
        .interval_ns = session->ticker.interval_ns,
        .is_real_time = session->priority.is_real_time,
        .job_control = event->job_control,
        .call = snapshot.syscall.number,
        .call_result = event->state.call_result,
        .interrupted = event->interrupted,
        .trigger_ns = -1,
    };
    struct copy_job job = {session->copier, thread_stack_source(thread), {0}};
    bool wants_copy =
        !session->stops.is_stalled && !has_stalled && (has_fired || !asked->trigger_signal);
    if (wants_copy && by_errand)
        has_stalled = !copy_by_errand(session, &job, &snapshot);
    else if (wants_copy)
        stack_copy(session->copier, job.source, ahead, &snapshot);
    if (verdict_needs_sched(&stop) && thread_files_read_sched(thread))
        stop.sched = thread->sched;
    stop.released_ns = clock_now_ns(); /* not after: the thread may then take our core */
    tracer_release(event);

    if (has_fired) {
        stop.trigger_ns = trigger_take_time(thread);
        trigger_pace_note(&session->stops.pace, stop.trigger_ns, asked->trigger_period_ns);
    }
    if (has_stalled)
        sit_out_errand(session);
    if (awaits_code && !(code.is_read && arch_thread.follows_call(code.bytes)))
        snapshot.syscall.number = SYSCALL_NONE;
    watch_for_harm(session, thread, &stop, event, &snapshot);
    send_sample(session, thread, &stop, &snapshot);
}
