#include "sampler/running.h"

#include "sampler/guard.h"
#include "sampler/inherited_clock.h"
#include "sampler/task_clock.h"
#include "sampler/thread_files.h"
#include "sampler/trigger.h"
#include "util/random.h"

#define REVIEW_NS (20 * NS_PER_MS)
#define KERNEL_USER_SHARE 0.1
#define STOP_COST_NS (200 * NS_PER_US) /* twice what one takes of a tick */
#define CATCH_UP_NS NS_PER_MS
#define CATCH_UP_NS_PER_THREAD (20 * NS_PER_US)
#define OWED_STOPS 8
#define OWED_TRIES 1000
#define MISSES_TO_SLOW_DOWN 8
#define MISSES_TO_GIVE_UP 100 /* in a single pass */

bool running_is_clocked(const struct session *session, const struct sampler_thread *thread)
{
    return session->method != METHOD_INTERRUPT || thread->clock.fd >= 0;
}

void running_wind_clock(struct session *session, struct sampler_thread *thread)
{
    if (!inherited_clock_covers(thread, session->ticker.tick_ns) &&
        !(session_is_single_pass(session) && thread->has_snapshot))
        task_clock_start(session->clocks, thread);
}

double running_affordable_share(const struct session *session, const struct sampler_thread *thread)
{
    double limit = session->options->max_overhead;
    if (limit == 0 || !thread->has_snapshot || session_is_single_pass(session))
        return 1;
    return verdict_affordable_share(limit, session->ticker.interval_ns, thread->stops,
                                    thread->paused_ns);
}

static void review_habits(const struct session *session, struct sampler_thread *thread)
{
    if (session->ticker.tick_ns < thread->next_review_ns || !thread_files_read_status(thread))
        return;
    thread->next_review_ns = session->ticker.tick_ns + REVIEW_NS;
    habits_update(&thread->habits, (struct habit_counters){
                                       .run_ns = thread->sched.run_ns,
                                       .delay_ns = thread->sched.delay_ns,
                                       .runs = thread->sched.runs - thread->stops,
                                       .sleeps = thread->status.voluntary_switches - thread->stops,
                                       .cpu_ticks = (int64_t)thread->stat.cpu_ticks,
                                       .system_ticks = (int64_t)thread->stat.system_ticks,
                                   });
    struct kernel_user *users = thread->owner->kernel_users;
    if (habits_system_share(&thread->habits) < KERNEL_USER_SHARE)
        return;
    if (users[0].tid != thread->tid)
        users[1] = users[0];
    users[0] = (struct kernel_user){thread->tid, session->ticker.tick_ns};
}

static void send_state(struct session *session, struct sampler_thread *thread,
                       enum sample_kind kind, int64_t period_ns)
{
    struct event event = outbox_thread_event(thread);
    event.thread.kind = kind;
    event.thread.period_ns = period_ns;
    thread->is_runnable = kind == SAMPLE_RUNNABLE;
    thread->resting_runs = -1;
    thread->resting_hash = 0;
    thread->moved_after_ns = 0;
    outbox_send_thread(&session->outbox, thread, &event);
}

void running_pass_over(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    thread->is_stale = false;
    send_state(session, thread, SAMPLE_MISSED, period_ns);
}

void running_send_runnable(struct session *session, struct sampler_thread *thread, bool is_settled)
{
    thread->passed_sched = is_settled ? thread->sched : (struct proc_schedstat){.runs = -1};
    /* In a single pass the snapshot that it has stays the current one. */
    if (!(session_is_single_pass(session) && thread->has_snapshot))
        send_state(session, thread, SAMPLE_RUNNABLE, 0);
}

/** A thread that is seized while it waits for a core stays so, and no debugger can attach. */
static bool can_stop_soon(struct session *session, struct sampler_thread *thread)
{
    if (!habits_queues_long(&thread->habits))
        return true;
    bool sleeps = !habits_rarely_sleeps(&thread->habits);
    if (sleeps)
        session->ticker.reordered_ns = session->ticker.tick_ns;
    /* One that works in bursts is asked only just before its stop, lest we miss their starts. */
    if (thread->stat.cpu != sched_getcpu())
        return sleeps || thread_files_is_on_a_core(thread);
    /* It has run since the last tick, so it may be the one that we have just preempted. */
    return !placement_ask_to_leave(&session->placement, session->priority.is_real_time && !sleeps);
}

/** Stops that the clock could replace are made only where nothing at all speaks against them. */
static bool suits_stops(struct session *session, const struct sampler_thread *thread)
{
    const struct sampler_process *owner = thread->owner;
    if (session->options->stops_sparingly || !habits_is_steady(&thread->habits) ||
        owner->gets_ignored_signals || owner->has_slow_lock)
        return false;
    session->steady_threads++;
    return running_affordable_share(session, thread) >= 1 &&
           session->steady_threads_before <= MAX(session->ticker.interval_ns / STOP_COST_NS, 1);
}

static bool wants_trigger(struct session *session, struct sampler_thread *thread)
{
    if (session->method != METHOD_EVENTS)
        return false;
    if (session_is_single_pass(session))
        return (thread->is_stale || thread->clock.was_refused) &&
               thread->trigger.misses < MISSES_TO_GIVE_UP;
    return thread_needs_stops(thread)
               ? habits_can_be_caught(&thread->habits, trigger_pace_blind_ns(&session->stops.pace))
               : suits_stops(session, thread);
}

/** Whether to leave out this tick's stop, which is by chance and so biases nothing. */
static bool skips_trigger(struct session *session, const struct sampler_thread *thread)
{
    double chance = random_unit(&session->ticker.random);
    if (thread->trigger.misses >= MISSES_TO_SLOW_DOWN && !session_is_single_pass(session))
        return chance * thread->trigger.misses > MISSES_TO_SLOW_DOWN / 2.0;
    bool is_too_dear = chance >= running_affordable_share(session, thread);
    session->captures++;
    session->skipped_captures += is_too_dear;
    return is_too_dear;
}

/*
 * A thread on a crowded core is found on it at few ticks, and a short recording would have nothing
 * but its clock's cut stacks. If it never sleeps, any moment of its work is as fair as a tick.
 */
static bool is_owed_a_stop(const struct sampler_thread *thread)
{
    return thread->is_runnable && !thread->is_stopping && !thread->has_exited &&
           thread_needs_stops(thread) && thread->stops < MIN(thread->clock.firings, OWED_STOPS) &&
           thread->trigger.misses < MISSES_TO_SLOW_DOWN && thread->trigger.tries < OWED_TRIES &&
           habits_queues_long(&thread->habits) && habits_rarely_sleeps(&thread->habits);
}

static void capture_by_clock(struct session *session, struct sampler_thread *thread)
{
    running_wind_clock(session, thread);
    placement_note_running(&session->placement, thread->stat.cpu, false);
    bool wants_stop = wants_trigger(session, thread);
    bool can_stop = wants_stop && can_stop_soon(session, thread);
    if (can_stop || !wants_stop)
        thread->stops_stand_in = can_stop =
            can_stop && trigger_prepare(thread, trigger_pace_period_ns(&session->stops.pace));
    if (session_is_single_pass(session) && wants_stop && !thread->stops_stand_in)
        thread->trigger.misses += !habits_queues_long(&thread->habits);
    if (!wants_stop && thread->is_stale) {
        thread->is_stale = false;
        outbox_send_totals(&session->outbox, thread); /* the tool waits for an answer */
    }
    running_send_runnable(session, thread, !can_stop);
    if (wants_stop && !session->catch_up_ns && session->ticker.interval_ns > 2 * CATCH_UP_NS &&
        is_owed_a_stop(thread))
        session->catch_up_ns = session->ticker.tick_ns + CATCH_UP_NS;
    if (can_stop && !skips_trigger(session, thread))
        VEC_PUSH(&session->due_stops, (struct due_stop){thread, session->ticker.interval_ns, true});
}

void running_catch_up(struct session *session)
{
    int64_t owed = 0;
    VEC_FOREACH (process, &session->table.processes) {
        VEC_FOREACH (each, &(*process)->hot) {
            struct sampler_thread *thread = *each;
            if (!is_owed_a_stop(thread))
                continue;
            owed++;
            thread->trigger.tries++;
            if (thread_files_read_sched(thread) && !thread_is_passed(thread) &&
                thread_files_read_stat(thread) && thread->stat.state == 'R')
                capture_by_clock(session, thread);
        }
    }
    session->catch_up_ns = owed ? clock_now_ns() + CATCH_UP_NS + owed * CATCH_UP_NS_PER_THREAD : 0;
}

/** What the guard forbids, a clock may still see, if only in the thread's own code. */
static void leave_alone(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    session->threads_left_alone += !thread->guard.has_intervened;
    thread->guard.has_intervened = true;
    if (session->options->perf.reach != PERF_REACH_NONE && !thread->clock.was_refused)
        capture_by_clock(session, thread);
    else
        running_pass_over(session, thread, period_ns);
}

static void capture_by_interrupt(struct session *session, struct sampler_thread *thread,
                                 int64_t period_ns)
{
    bool can_stop = can_stop_soon(session, thread);
    if (can_stop && !guard_allows(thread, session->ticker.tick_ns)) {
        leave_alone(session, thread, period_ns);
        return;
    }
    placement_note_running(&session->placement, thread->stat.cpu,
                           verdict_has_short_bursts(&thread->totals, thread->stops) &&
                               !habits_queues_long(&thread->habits));
    if (can_stop) {
        task_clock_close(session->clocks, thread);
        VEC_PUSH(&session->due_stops, (struct due_stop){thread, period_ns, false});
    } else {
        running_send_runnable(session, thread, true);
    }
}

void running_capture(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    if (session->method != METHOD_NO_STOP)
        review_habits(session, thread);
    if (session->method == METHOD_INTERRUPT)
        capture_by_interrupt(session, thread, period_ns);
    else
        capture_by_clock(session, thread);
}
