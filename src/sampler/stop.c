#include "sampler/stop.h"

#include <sys/syscall.h>

#include "proc/maps.h"
#include "sampler/thread_files.h"

/** The thread that @stop is for, or NULL if it has left the table since. */
static struct sampler_thread *thread_of(const struct session *session,
                                        const struct pending_stop *stop)
{
    struct sampler_thread *thread = thread_table_find_thread(&session->table, stop->tid);
    return thread && thread->is_stopping ? thread : NULL;
}

static struct verdict judge(struct sampler_thread *thread, struct stop_facts *stop)
{
    stop->totals = thread->totals;
    stop->earlier_stops = thread->stops;
    stop->switches_before = thread->switches;
    /* On our own core the next stop is likely to need them, to compare with. */
    if (verdict_needs_switches(stop) || stop->asked.on_our_core)
        thread_files_read_switches(thread);
    stop->switches = thread->switches;
    return verdict_of(stop);
}

static void note_stop(struct session *session, struct sampler_thread *thread,
                      const struct stop_facts *stop, const struct thread_event *sample)
{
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
    thread->is_stale = false;
    thread->stops++;
    thread->paused_ns += sample->pause_ns;
    thread->thread_pointer = sample->snapshot.thread_pointer;
    thread->woken_by_us = stop->asked.for_registers;
}

static void send_sample(struct session *session, struct sampler_thread *thread,
                        struct stop_facts *stop, const struct snapshot *snapshot)
{
    struct event event = outbox_thread_event(thread);
    struct thread_event *sample = &event.thread;
    event.time_ns = stop->asked.blocked ? stop->stopped_ns : stop->asked.interrupt_ns;
    sample->snapshot = *snapshot;
    sample->snapshot.code_inode =
        maps_query_inode(thread->owner->maps_fd, snapshot->registers.value[REGISTER_PC]);
    struct verdict verdict = judge(thread, stop);
    sample->kind = verdict.kind;
    sample->period_ns = verdict.period_ns;
    sample->pause_ns = verdict.pause_ns;
    sample->replaces =
        stop->asked.for_registers || (thread->is_stale && session_is_single_pass(session));
    if (sample->kind == SAMPLE_WAITING && !stop->asked.for_registers)
        sample->state = stop->job_control ? 'T' : 'S';
    note_stop(session, thread, stop, sample);

    /* It has left the program that the tool knows, or failed to. */
    if (stop->call == SYS_execve || stop->call == SYS_execveat) {
        sample->kind = SAMPLE_MISSED;
        snapshot_drop_memory(&sample->snapshot);
        thread->thread_pointer = 0;
    }
    outbox_send_thread(&session->outbox, thread, &event);
}

/** The thread is stopped for as long as this takes to reach tracer_release(). */
static void sample_and_release(struct session *session, struct sampler_thread *thread,
                               const struct pending_stop *asked, const struct tracer_event *event,
                               struct stack_range ahead)
{
    struct snapshot snapshot = {0};
    arch_thread.decode(&event->registers, &snapshot.registers, &snapshot.syscall,
                       &snapshot.thread_pointer);
    struct stop_facts stop = {
        .asked = *asked,
        .stopped_ns = clock_now_ns(),
        .sched = asked->at_interrupt,
        .ticks = session->ticker.ticks,
        .interval_ns = session->ticker.interval_ns,
        .is_real_time = session->priority.is_real_time,
        .job_control = event->job_control,
        .call = snapshot.syscall.number,
        .call_result = arch_thread.syscall_result(&event->registers),
        .interrupted = event->interrupted,
    };
    stack_copy(session->copier, thread_stack_source(thread), ahead, &snapshot);
    if (verdict_needs_sched(&stop) && thread_files_read_sched(thread))
        stop.sched = thread->sched;
    stop.released_ns = clock_now_ns(); /* not after: the thread may then take our core */
    tracer_release(event);
    send_sample(session, thread, &stop, &snapshot);
}

/** @thread is NULL if no sample of it is wanted. */
static void handle_stop(struct session *session, struct sampler_thread *thread,
                        const struct pending_stop *asked, struct tracer_event *event)
{
    /* Its registers can be read only once it has left its core, and a copy fits into that wait. */
    struct stack_range ahead = {0};
    if (thread && !asked->on_our_core)
        ahead = stack_copy_ahead(session->copier, thread_stack_source(thread));
    if (tracer_read_registers(event) && thread)
        sample_and_release(session, thread, asked, event, ahead);
    else
        tracer_release(event);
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

void stop_collect(struct session *session)
{
    struct tracer_event event;
    while (tracer_poll(&event)) {
        struct pending_stop asked = {0};
        struct sampler_thread *thread = take_pending(session, event.tid, &asked);
        if (event.kind == TRACER_EXITED)
            reap(session, event.tid);
        else
            handle_stop(session, session->ended ? NULL : thread, &asked, &event);
        atomic_fetch_add(&session->stops.heartbeat, 1);
    }
    atomic_store(&session->stops.any_pending, session->stops.pending.count > 0);
}

/** @stop has the fields that tell why it is made. */
static bool interrupt(struct session *session, struct sampler_thread *thread,
                      struct pending_stop stop)
{
    struct stops *stops = &session->stops;
    stop.tid = thread->tid;
    stop.tick_ns = session->ticker.tick_ns;
    stop.tick = session->ticker.ticks;
    stop.at_tick = thread->sched_at_tick;
    stop.at_interrupt = thread->sched;
    stop.contended = stops->pending.count > 0;
    stop.interrupt_ns = clock_now_ns();
    int errnum = tracer_interrupt(&stops->tracer, thread->tid, stop.contended);
    if (errnum) {
        /* A thread that has just exited is refused in the same words. */
        stops->refused += errnum == EPERM && thread_files_read_stat(thread) &&
                          !(thread->stat.flags & PROC_FLAG_EXITING);
        return false;
    }
    thread->is_stopping = true;
    if (stop.contended)
        stops->pending.items[0].contended = true; /* only the first can have been alone */
    VEC_PUSH(&stops->pending, stop);
    atomic_store(&stops->any_pending, true);

    /*
     * Waking us would take longer than spinning. But that keeps a thread on our own core from
     * stopping, and does not hurry a queued one.
     */
    bool spins = !stop.on_our_core && !stop.contended && !verdict_is_crowded(&thread->totals);
    do
        stop_collect(session);
    while (thread->is_stopping && spins && clock_now_ns() < stop.interrupt_ns + PROMPT_STOP_NS);
    return true;
}

bool stop_begin(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    bool on_our_core = thread->stat.cpu == sched_getcpu();
    if (!interrupt(session, thread,
                   (struct pending_stop){.period_ns = period_ns, .on_our_core = on_our_core}))
        return false;
    placement_note_running(&session->placement, thread->stat.cpu,
                           verdict_has_short_bursts(&thread->totals, thread->stops));
    return true;
}

bool stop_begin_for_registers(struct session *session, struct sampler_thread *thread)
{
    return interrupt(session, thread, (struct pending_stop){.for_registers = true});
}

void stop_note_blocked(struct session *session, const struct sampler_thread *thread)
{
    VEC_FOREACH (stop, &session->stops.pending)
        stop->blocked |= stop->tid == thread->tid;
}

bool stop_all_are_stuck(struct session *session, int64_t patience_ns)
{
    int64_t now_ns = clock_now_ns();
    VEC_FOREACH (stop, &session->stops.pending) {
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
        if (thread)
            thread->is_stopping = false;
    }
    session->stops.pending.count = 0;
    atomic_store(&session->stops.any_pending, false);
}
