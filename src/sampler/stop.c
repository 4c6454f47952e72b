#include "sampler/stop.h"

#include <sys/syscall.h>

#include "proc/maps.h"
#include "sampler/stack_copy.h"
#include "sampler/thread_files.h"
#include "sampler/watch.h"
#include "util/clock.h"

/* A thread on another core stops within this, and waking us would take longer than spinning. */
#define SPIN_NS (150 * NS_PER_US)
/* How long before a tick is seen to begin the thread that had our core may have lost it. */
#define WAKE_SLACK_NS (50 * NS_PER_US)
/* A stop from another core lands some microseconds late, which matters in shorter bursts. */
#define SHORT_BURST_NS (700 * NS_PER_US)
#define PROGRESS_NS (40 * NS_PER_US) /* more than a stop itself makes a thread run */

/** What is known of a stop once the thread runs again. */
struct stop {
    struct hold hold;
    const struct tracer_event *event;
    const struct syscall_state *call;
    int64_t seen_ns;
    struct proc_schedstat sched; /* in the stop; as at the look if it cannot have changed */
};

static bool works_in_short_bursts(const struct watched_thread *thread)
{
    return mean_burst_ns(&thread->totals, thread->stops) < SHORT_BURST_NS;
}

/** Whether it often has to wait for a core. */
static bool is_crowded(const struct watched_thread *thread)
{
    return thread->totals.delay_ns > thread->totals.run_ns / 2;
}

static bool may_have_waited(const struct stop *stop)
{
    return stop->event->interrupted ||
           arch_thread.syscall_traits(stop->call->number) & SYSCALL_WAITS;
}

/** Whether a thread that stopped in a call that can wait was at work in it, and not just woken. */
static bool worked_in_call(const struct stop *stop)
{
    const struct hold *hold = &stop->hold;
    /* The call had nothing to return, so the thread was asleep or about to be. */
    if (stop->event->interrupted)
        return false;
    if (stop->sched.runs == hold->at_tick.runs)
        return true;

    /* It was put on a core to stop. Had it lost the last one to a sleep, or been preempted? */
    struct thread_switches before = hold->thread->switches;
    thread_files_read_switches(hold->thread);
    const struct thread_switches *now = &hold->thread->switches;
    int64_t own_stops = now->stops - before.stops;
    /* It can get a core and lose it again without leaving the call that we last found it in. */
    if (!before.stops || now->run_ns - before.run_ns < PROGRESS_NS * own_stops)
        return false;
    if (now->voluntary - before.voluntary <= own_stops)
        return true;
    /* It has done both, so go by whether we were the only one to preempt it. */
    return hold->on_our_core && !hold->contended && own_stops == 1 &&
           now->forced == before.forced + 1 &&
           arch_thread.syscall_result(&stop->event->registers) > 0;
}

/** Whether the thread was already waiting for a core at @time_ns, when @then was read. */
static bool was_queued(const struct stop *stop, const struct proc_schedstat *then, int64_t time_ns)
{
    return stop->sched.delay_ns - then->delay_ns > stop->seen_ns - time_ns + WAKE_SLACK_NS;
}

/** "Running" in /proc also covers threads that wait for a core, and those only just woken. */
static enum sample_kind classify(const struct session *session, const struct stop *stop)
{
    const struct hold *hold = &stop->hold;
    if (hold->requested || hold->blocked || stop->event->job_control ||
        (may_have_waited(stop) && !worked_in_call(stop)))
        return SAMPLE_WAITING;

    bool is_fair = !was_queued(stop, &hold->at_tick, hold->tick_ns);
    /*
     * On crowded cores, short bursts begin and end while we go through the threads. With real-time
     * priority the thread that we preempted has not moved, and is the best sample. Without, we get
     * a core mostly at the end of a slice, so one on another core is, as it was at its own look.
     */
    if (is_crowded(hold->thread) && works_in_short_bursts(hold->thread))
        is_fair = session->priority.is_real_time
                      ? is_fair && hold->on_our_core
                      : !hold->on_our_core && !was_queued(stop, &hold->at_look, hold->interrupt_ns);
    return is_fair ? SAMPLE_RUNNING : SAMPLE_QUEUED;
}

/** The ticks that passed while the thread worked in the kernel would have found it there too. */
static int64_t span_of(const struct session *session, const struct stop *stop)
{
    const struct hold *hold = &stop->hold;
    double busy = (double)(stop->sched.run_ns - hold->at_look.run_ns) /
                  (double)(stop->seen_ns - hold->interrupt_ns + 1);
    if (stop->call->number == SYSCALL_NONE)
        return hold->span_ns;
    return hold->span_ns +
           (int64_t)(MIN(busy, 1) * (session->totals.ticks - hold->tick) * session->interval_ns);
}

/** Time that it spent in a long call, or would have waited for a core anyway, is no pause. */
static int64_t pause_of(const struct stop *stop, enum sample_kind kind, int64_t released_ns)
{
    const struct hold *hold = &stop->hold;
    if (kind != SAMPLE_RUNNING && stop->seen_ns - hold->interrupt_ns > SPIN_NS)
        return released_ns - stop->seen_ns + 1;
    int64_t from_ns =
        hold->on_our_core && kind == SAMPLE_RUNNING ? hold->tick_ns : hold->interrupt_ns;
    return released_ns - MAX(from_ns, stop->seen_ns - SPIN_NS);
}

static void send_sample(struct session *session, const struct stop *stop,
                        const struct snapshot *snapshot, int64_t released_ns)
{
    struct watched_thread *thread = stop->hold.thread;
    struct event event = session_thread_event(thread);
    struct thread_event *sample = &event.thread;
    event.time_ns = stop->hold.blocked ? stop->seen_ns : stop->hold.interrupt_ns;
    sample->snapshot = *snapshot;
    sample->snapshot.code_inode =
        maps_query_inode(thread->watch->maps_fd, snapshot->registers.value[REGISTER_PC]);
    sample->kind = classify(session, stop);
    sample->span_ns = span_of(session, stop);
    sample->pause_ns = pause_of(stop, sample->kind, released_ns);
    sample->replaces = stop->hold.requested;
    if (sample->kind == SAMPLE_WAITING && !sample->replaces)
        sample->state = thread->stat.state = stop->event->job_control ? 'T' : 'S';

    if (stop->hold.on_our_core && thread->switches.stops <= thread->stops)
        thread_files_read_switches(thread);
    if ((stop->hold.on_our_core || stop->hold.contended) && thread->slept_ns &&
        stop->seen_ns - thread->slept_ns < NS_PER_S)
        session->reordered_ns = stop->seen_ns;
    if (sample->kind == SAMPLE_WAITING)
        thread->slept_ns = stop->seen_ns;
    thread->resting_runs = stop->sched.runs; /* it stays here until it gets a core again */
    thread->stops++;
    thread->paused_ns += sample->pause_ns;
    thread->thread_pointer = snapshot->thread_pointer;
    thread->woken_by_us = sample->replaces;
    thread->resting_hash = sample->kind == SAMPLE_WAITING ? stack_copy_hash(snapshot) : 0;
    /* It has left the program that the tool knows, or failed to. */
    if (stop->call->number == SYS_execve || stop->call->number == SYS_execveat) {
        sample->kind = SAMPLE_MISSED;
        sample->snapshot.range_count = 0;
        thread->thread_pointer = 0;
    }
    session_send_thread(session, thread, &event);
}

/** The thread is stopped for as long as this takes to reach tracer_release(). */
static void sample_and_release(struct session *session, const struct hold *hold,
                               const struct tracer_event *event, struct stack_range ahead)
{
    struct watched_thread *thread = hold->thread;
    struct snapshot snapshot = {0};
    struct stop stop = {*hold, event, &snapshot.syscall, clock_now_ns(), hold->at_look};
    arch_thread.decode(&event->registers, &snapshot.registers, &snapshot.syscall,
                       &snapshot.thread_pointer);
    stack_copy(session, thread, ahead, &snapshot);

    bool was_on_a_core = !hold->on_our_core && stop.seen_ns - hold->interrupt_ns < SPIN_NS;
    if ((!was_on_a_core || may_have_waited(&stop)) && thread_files_read_sched(session, thread))
        stop.sched = thread->sched;
    int64_t released_ns = clock_now_ns(); /* not after: the thread may then take our core */
    tracer_release(event);
    send_sample(session, &stop, &snapshot, released_ns);
}

static void handle_stop(struct session *session, const struct hold *hold,
                        struct tracer_event *event)
{
    bool is_wanted = hold->thread && !session->ended;
    /* Its registers can be read only once it has left its core, and a copy fits into that wait. */
    struct stack_range ahead = {0};
    if (is_wanted && !hold->on_our_core)
        ahead = stack_copy_ahead(session, hold->thread);
    if (tracer_read_registers(event) && is_wanted)
        sample_and_release(session, hold, event, ahead);
    else
        tracer_release(event);
}

static bool take_hold(struct session *session, pid_t tid, struct hold *hold_ret)
{
    VEC_FOREACH (hold, &session->holds) {
        if (hold->tid != tid)
            continue;
        *hold_ret = *hold;
        if (hold->thread)
            hold->thread->is_held = false;
        VEC_SWAP_REMOVE(&session->holds, hold - session->holds.items);
        return true;
    }
    return false;
}

static void reap(struct session *session, pid_t tid)
{
    watch_note_exit(session, tid);
    int status = tracer_reap(tid);
    if (tid == session->command) {
        session->command = 0;
        session_send(session, &(struct event){.type = EVENT_COMMAND_EXIT, .code = status});
    }
}

void stop_collect(struct session *session)
{
    struct tracer_event event;
    while (tracer_poll(&event)) {
        struct hold hold = {0};
        take_hold(session, event.tid, &hold);
        if (event.kind == TRACER_EXITED)
            reap(session, event.tid);
        else
            handle_stop(session, &hold, &event);
        atomic_fetch_add(&session->heartbeat, 1);
    }
    atomic_store(&session->holding, session->holds.count > 0);
}

bool stop_begin(struct session *session, struct watched_thread *thread, int64_t span_ns,
                bool requested)
{
    struct hold hold = {
        .tid = thread->tid,
        .thread = thread,
        .tick_ns = session->tick_ns,
        .tick = session->totals.ticks,
        .span_ns = span_ns,
        .at_tick = thread->sched_at_tick,
        .at_look = thread->sched,
        .on_our_core = !requested && thread->stat.cpu == sched_getcpu(),
        .requested = requested,
        .interrupt_ns = clock_now_ns(),
    };
    int errnum = tracer_interrupt(&session->tracer, thread->tid, session->holds.count > 0);
    if (errnum) {
        /* A thread that has just exited is refused in the same words. */
        session->totals.refused_stops += errnum == EPERM &&
                                         thread_files_read_stat(session, thread) &&
                                         !(thread->stat.flags & PROC_FLAG_EXITING);
        return false;
    }
    thread->is_held = true;
    hold.contended = session->holds.count > 0;
    if (hold.contended)
        session->holds.items[0].contended = true; /* only the first can have been alone */
    VEC_PUSH(&session->holds, hold);
    atomic_store(&session->holding, true);

    /* Spinning keeps a thread on our own core from stopping, and does not hurry a queued one. */
    int64_t until_ns =
        hold.on_our_core || hold.contended || is_crowded(thread) ? 0 : hold.interrupt_ns + SPIN_NS;
    do
        stop_collect(session);
    while (thread->is_held && clock_now_ns() < until_ns);
    if (!requested)
        placement_note_running(&session->placement, thread->stat.cpu,
                               works_in_short_bursts(thread));
    return true;
}

void stop_note_blocked(struct session *session, const struct watched_thread *thread)
{
    VEC_FOREACH (hold, &session->holds)
        hold->blocked |= hold->thread == thread;
}

bool stop_all_are_stuck(struct session *session, int64_t patience_ns)
{
    int64_t now_ns = clock_now_ns();
    VEC_FOREACH (hold, &session->holds) {
        if (now_ns - hold->interrupt_ns < patience_ns)
            return false;
        if (hold->thread && thread_files_read_stat(session, hold->thread) &&
            (hold->thread->stat.state == 'R' || hold->thread->stat.state == 't'))
            return false;
    }
    return session->holds.count > 0;
}

void stop_forget_all(struct session *session)
{
    VEC_FOREACH (hold, &session->holds) {
        if (hold->thread)
            hold->thread->is_held = false;
    }
    session->holds.count = 0;
    atomic_store(&session->holding, false);
}
