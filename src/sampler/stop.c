#include "sampler/stop.h"

#include "sampler/stopped.h"
#include "sampler/thread_files.h"
#include "sampler/trigger.h"

/* A thread on our own core first has to get it back. */
#define SHARED_CORE_STOP_NS (400 * NS_PER_US)
#define SLOW_SEIZE_NS (5 * NS_PER_MS)
#define SLOW_SEIZES_NS (200 * NS_PER_MS) /* allowed at once, and then a share of the time */
#define SLOW_SEIZES_SHARE 0.05

/** The thread that @stop is for, or NULL if it has left the table since. */
static struct sampler_thread *thread_of(const struct session *session,
                                        const struct pending_stop *stop)
{
    struct sampler_thread *thread = thread_table_find_thread(&session->table, stop->tid);
    return thread && thread->is_stopping ? thread : NULL;
}

/** End the pending stop of @tid, and return its thread if both exist. */
static struct sampler_thread *take_pending(struct session *session, pid_t tid,
                                           struct pending_stop *stop_ret)
{
    VEC_FOREACH (stop, &session->stops.pending) {
        if (stop->tid != tid)
            continue;
        struct sampler_thread *thread = thread_of(session, stop);
        if (thread)
            thread->is_stopping = false;
        *stop_ret = *stop;
        VEC_SWAP_REMOVE(&session->stops.pending, stop - session->stops.pending.items);
        return thread;
    }
    return NULL;
}

static void reap(struct session *session, pid_t tid)
{
    thread_table_note_exit(&session->table, tid);
    int status = tracer_reap(tid);
    if (tid == session->command) {
        session->command = 0;
        outbox_send(&session->outbox, &(struct event){.type = EVENT_COMMAND_EXIT, .code = status});
    }
}

/** Wait out an errand that has stalled, and meanwhile let go of each thread that stops. */
static void sit_out_errand(struct session *session)
{
    session->stops.is_stalled = true;
    do
        stop_collect(session);
    while (!errand_await(&session->stops.errand));
    session->stops.is_stalled = false;
}

void stop_read_memory(struct session *session, const struct sampler_thread *thread,
                      void (*job)(void *argument), void *argument)
{
    struct errand *errand = &session->stops.errand;
    if (!session->stops.pending.count || !stopped_needs_errand(session, thread) ||
        !errand_prepare(errand)) {
        job(argument);
        return;
    }
    errand_begin(errand, job, argument);
    if (!errand_await(errand))
        sit_out_errand(session);
}

static void collect_events(struct session *session)
{
    struct tracer_event event;
    while (tracer_poll(&event)) {
        struct pending_stop asked = {0};
        struct sampler_thread *thread = take_pending(session, event.tid, &asked);
        if (event.kind == TRACER_EXITED)
            reap(session, event.tid);
        else
            stopped_handle(session, session->ended ? NULL : thread, &asked, &event, sit_out_errand);
        atomic_fetch_add(&session->stops.heartbeat, 1);
    }
}

/** Returns whether it gave up any. */
static bool give_up_overdue(struct session *session)
{
    int64_t now_ns = clock_now_ns();
    bool found = false;
    VEC_FOREACH (stop, &session->stops.pending) {
        if (stop->is_given_up || !stop->give_up_ns || now_ns < stop->give_up_ns)
            continue;
        struct sampler_thread *thread = thread_of(session, stop);
        if (thread && stop->trigger_signal) {
            trigger_close(thread);
            thread->trigger.misses++;
        }
        found = stop->is_given_up = true;
    }
    return found;
}

void stop_collect(struct session *session)
{
    /* Once more afterwards, for a trigger that fired just before it was called off. */
    do
        collect_events(session);
    while (give_up_overdue(session));
    atomic_store(&session->stops.any_pending, session->stops.pending.count > 0);
}

/** @stop has the fields that tell why it is made. Returns it as pending and given up, or NULL. */
static struct pending_stop *seize(struct session *session, struct sampler_thread *thread,
                                  struct pending_stop stop)
{
    struct stops *stops = &session->stops;
    stop.tid = thread->tid;
    stop.tick_ns = session->ticker.tick_ns;
    stop.tick = session->ticker.ticks;
    stop.at_tick = thread->sched_at_tick;
    stop.at_interrupt = thread->sched;
    stop.contended = stops->pending.count > 0;
    stop.is_given_up = true;
    stop.interrupt_ns = clock_now_ns();
    if (!stop.on_our_core && habits_queues_long(&thread->habits)) {
        /* It was chosen for being on a core just now, whatever it did at the tick. */
        stop.tick_ns = stop.interrupt_ns;
        stop.at_tick = thread->sched;
    }
    int errnum = tracer_seize(&stops->tracer, thread->tid, stop.contended);
    if (errnum && errnum != ETIMEDOUT) {
        /* A thread that has just exited is refused in the same words. */
        stops->refused += errnum == EPERM && thread_files_read_stat(thread) &&
                          !(thread->stat.flags & PROC_FLAG_EXITING);
        return NULL;
    }
    thread->is_stopping = true;
    if (stop.contended)
        stops->pending.items[0].contended = true; /* only the first can have been alone */
    struct pending_stop *pending = VEC_PUSH(&stops->pending, stop);
    atomic_store(&stops->any_pending, true);
    return errnum ? NULL : pending;
}

/*
 * An interrupt would cut a core dump short. A seized thread stops for the signal before it begins
 * one, so if its flags show none now, none can come in between.
 */
static bool is_still(struct sampler_thread *thread, char state)
{
    return thread_files_read_stat(thread) && (!state || thread->stat.state == state) &&
           !(thread->stat.flags & (PROC_FLAG_DUMPING_CORE | PROC_FLAG_KILLED_BY_SIGNAL));
}

/** Make the seized thread of @stop stop, and give up after @patience_ns, unless that is 0. */
static void ask(struct session *session, struct sampler_thread *thread, struct pending_stop *stop,
                int64_t patience_ns)
{
    int64_t asked_ns = stop->interrupt_ns = clock_now_ns();
    if (stop->trigger_signal ? !trigger_arm(thread) : !tracer_interrupt(thread->tid))
        return;
    stop->is_given_up = false;
    stop->give_up_ns = patience_ns ? clock_now_ns() + patience_ns : 0;

    /*
     * Waking us would take longer than spinning. But that keeps a thread on our own core from
     * stopping, and does not hurry a queued one.
     */
    bool spins =
        !stop->on_our_core && (stop->trigger_signal || habits_queues_long(&thread->habits) ||
                               (!stop->contended && !verdict_is_crowded(&thread->totals)));
    int64_t until_ns = stop->trigger_signal ? stop->give_up_ns : asked_ns + PROMPT_STOP_NS;
    for (bool is_due = false; !is_due;) {
        is_due = !spins || clock_now_ns() >= until_ns;
        stop_collect(session);
        is_due |= !thread->is_stopping;
    }
}

/*
 * An interrupt that is given up still takes effect, and we would not be there to repair or even
 * notice what it does to a call.
 */
static int64_t patience_for(const struct sampler_thread *thread, const struct pending_stop *stop)
{
    if (stop->trigger_signal)
        return stop->trigger_period_ns + (stop->on_our_core ? SHARED_CORE_STOP_NS : PROMPT_STOP_NS);
    return habits_queues_long(&thread->habits) && habits_only_computes(&thread->habits)
               ? SHARED_CORE_STOP_NS
               : 0;
}

bool stop_begin(struct session *session, const struct due_stop *due)
{
    struct sampler_thread *thread = due->thread;
    if (!session->stops.pending.count && stopped_needs_errand(session, thread))
        errand_warm_up(&session->stops.errand);
    struct pending_stop *stop = seize(
        session, thread,
        (struct pending_stop){.period_ns = due->period_ns,
                              .trigger_signal = due->by_trigger ? thread->trigger.signal : 0,
                              .trigger_period_ns = due->by_trigger ? thread->trigger.period_ns : 0,
                              .on_our_core = thread->stat.cpu == sched_getcpu()});
    bool is_seized = thread->is_stopping;
    /* Beside other stops we could not let go at once, so one that has gone to sleep is woken. */
    if (stop && is_still(thread, stop->contended && !due->by_trigger ? 0 : 'R')) {
        stop->blocked_signals = thread->stat.blocked_signals;
        ask(session, thread, stop, patience_for(thread, stop));
    }
    return is_seized;
}

/*
 * Seizing a thread that job control has stopped waits until it has had a core, and no timer breaks
 * that off. So no other stop may be pending, and many such waits must not hold up the recording.
 */
static struct pending_stop *seize_stopped(struct session *session, struct sampler_thread *thread)
{
    struct stops *stops = &session->stops;
    int64_t start_ns = clock_now_ns();
    if (stops->pending.count ||
        stops->slow_seizes_ns >
            SLOW_SEIZES_NS + SLOW_SEIZES_SHARE * (start_ns - session->ticker.start_ns))
        return NULL;
    struct pending_stop *stop =
        seize(session, thread, (struct pending_stop){.for_registers = true});
    int64_t taken_ns = clock_now_ns() - start_ns;
    if (taken_ns > SLOW_SEIZE_NS)
        stops->slow_seizes_ns += taken_ns;
    return stop;
}

bool stop_begin_for_registers(struct session *session, struct sampler_thread *thread)
{
    char state = thread->stat.state;
    struct pending_stop *stop =
        state == 'T' ? seize_stopped(session, thread)
                     : seize(session, thread, (struct pending_stop){.for_registers = true});
    /* Last of all, so that it has no time to wake up and begin another call. */
    if (!stop || (state != 'T' && !(thread_files_read_sched(thread) && thread_rests(thread))))
        return false;
    thread->waking = (struct waking){state, thread->sched.run_ns};
    ask(session, thread, stop, 0);
    return true;
}

void stop_note_blocked(struct session *session, const struct sampler_thread *thread)
{
    VEC_FOREACH (stop, &session->stops.pending)
        stop->blocked |= stop->tid == thread->tid;
}

int64_t stop_next_deadline_ns(const struct session *session)
{
    int64_t next_ns = INT64_MAX;
    VEC_FOREACH (stop, &session->stops.pending) {
        if (stop->give_up_ns && !stop->is_given_up)
            next_ns = MIN(next_ns, stop->give_up_ns);
    }
    return next_ns;
}

bool stop_all_are_stuck(struct session *session, int64_t patience_ns)
{
    int64_t now_ns = clock_now_ns();
    VEC_FOREACH (stop, &session->stops.pending) {
        if (stop->is_given_up)
            continue;
        if (now_ns - stop->interrupt_ns < patience_ns)
            return false;
        struct sampler_thread *thread = thread_of(session, stop);
        if (thread && thread_files_read_stat(thread) &&
            (thread->stat.state == 'R' || thread->stat.state == 't'))
            return false;
    }
    return session->stops.pending.count > 0;
}

void stop_forget_all(struct session *session)
{
    VEC_FOREACH (stop, &session->stops.pending) {
        struct sampler_thread *thread = thread_of(session, stop);
        if (thread) {
            thread->is_stopping = false;
            if (!stop->is_given_up)
                trigger_close(thread);
        }
    }
    session->stops.pending.count = 0;
    atomic_store(&session->stops.any_pending, false);
}
