#include "sampler/loop.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "sampler/capture.h"
#include "sampler/due_stops.h"
#include "sampler/running.h"
#include "sampler/stop.h"
#include "sampler/task_clock.h"
#include "util/shortage.h"

#define NEVER INT64_MAX
#define STUCK_NS (200 * NS_PER_MS)
/* At the end, how long to wait for the stop of a thread that has no core. */
#define DRAIN_NS (500 * NS_PER_MS)
#define LAST_SAMPLES_NS (10 * NS_PER_MS) /* for how much of that its sample is still wanted */
#define LAST_FIRINGS_NS (300 * NS_PER_US)
#define DRAIN_STUCK_NS (20 * NS_PER_MS)

void loop_serve(struct session *session, const struct request *request, bool is_early)
{
    session->has_requests = true;
    if (request->type == REQUEST_PROCESS)
        thread_table_add(&session->table, request->pid, !is_early);
    else if (request->type == REQUEST_PLAN)
        capture_adopt_plan(session, request);
    else if (request->type == REQUEST_FINISH)
        session->finishing = true;
}

/** Sleep until @until_ns, a request, a stop or an exit, and send the events that are due. */
static void await(struct session *session, int64_t until_ns)
{
    struct channel *channel = &session->channel;
    until_ns = MIN(until_ns, stop_next_deadline_ns(session));
    /* Waking the tool now could take a core from a thread that is about to stop. */
    int64_t flush_ns = session->outbox.flush_ns;
    if (session->stops.pending.count &&
        session->outbox.flush_ns < session->ticker.tick_ns + NS_PER_MS)
        flush_ns = session->ticker.tick_ns + NS_PER_MS;
    bool flushing = clock_now_ns() >= flush_ns;
    if (flushing)
        channel_flush(channel);
    else if (channel_backlog(channel))
        until_ns = MIN(until_ns, flush_ns);

    struct pollfd sources[] = {
        {channel->closed ? -1 : channel->fd,
         POLLIN | (flushing && channel_backlog(channel) ? POLLOUT : 0), 0},
        {session->child_signal_fd, POLLIN, 0},
    };
    priority_resume(&session->priority);
    struct timespec timeout = clock_timespec(until_ns - clock_now_ns());
    ppoll(sources, ARRAY_SIZE(sources), until_ns == NEVER ? NULL : &timeout, NULL);

    priority_note_wake(&session->priority);

    struct signalfd_siginfo signal;
    if ((sources[1].revents && read(session->child_signal_fd, &signal, sizeof(signal)) > 0) ||
        session->stops.pending.count)
        stop_collect(session);
    if (sources[0].revents & ~POLLOUT)
        channel_fill(channel);
}

bool loop_await_start(struct session *session, request_list *requests)
{
    while (!session->channel.closed) {
        await(session, NEVER);
        for (const struct request *request; (request = channel_next(&session->channel));) {
            if (request->type == REQUEST_START)
                return true;
            VEC_PUSH(requests, *request);
        }
    }
    return false;
}

static struct sampler_totals totals_of(const struct session *session)
{
    return (struct sampler_totals){
        .ticks = session->ticker.ticks,
        .missed_ticks = session->ticker.missed_ticks,
        .late_ticks = session->ticker.late_ticks,
        .captures = session->captures,
        .skipped_captures = session->skipped_captures,
        .refused_stops = session->stops.refused,
        .dropped_snapshots = session->outbox.dropped_snapshots,
        .disturbed_calls = session->stops.disturbed_calls,
        .threads_left_alone = session->threads_left_alone,
        .clocks = session->clocks->totals,
    };
}

/** Read all counters before any stop: a stop hands the thread's core to a queued one. */
static void sample_threads(struct session *session)
{
    thread_table_read_counters(&session->table, session->finishing);
    VEC_FOREACH (target, &session->table.processes) {
        for (size_t i = 0; i < (*target)->hot.count; i++) {
            capture_thread(session, (*target)->hot.items[i]);
            stop_collect_if_pending(session);
        }
    }
    due_stops_make(session);
    session->steady_threads_before = session->steady_threads;
    session->steady_threads = 0;
    if (session->ticker.idle_interval_ns)
        ticker_note_work(&session->ticker, thread_table_take_run_ns(&session->table),
                         thread_table_has_running(&session->table));
    thread_table_settle(&session->table);
    placement_settle(&session->placement);
}

static void tick(struct session *session, int64_t now_ns)
{
    struct ticker *ticker = &session->ticker;
    ticker_begin_tick(ticker, now_ns);
    nudger_disarm(&session->nudger);
    if (!ticker->is_slow || session->finishing || session->has_requests ||
        !thread_table_is_unchanged(&session->table))
        sample_threads(session);
    session->has_requests = false;
    if (ticker->ticks == 1)
        outbox_send(&session->outbox, &(struct event){.type = EVENT_FIRST_TICK});
    int64_t totals_ns = session->options->totals_ns;
    if (totals_ns && now_ns / totals_ns != ticker->previous_ns / totals_ns)
        outbox_send(&session->outbox,
                    &(struct event){.type = EVENT_TOTALS, .totals = totals_of(session)});
    if (ticker_end_tick(ticker, clock_now_ns()) && !session->priority.is_real_time)
        nudger_arm(&session->nudger, ticker->next_ns);
}

static void catch_up(struct session *session)
{
    running_catch_up(session);
    due_stops_make(session);
    placement_settle(&session->placement);
}

void loop_end(struct session *session, int errnum)
{
    session->outbox.is_closing = true;
    thread_table_finish(&session->table);
    outbox_send(&session->outbox,
                &(struct event){.type = EVENT_END, .code = errnum, .totals = totals_of(session)});
    session->ended = true;
}

/** A thread that the kernel lets go of, rather than we, may be left with an EINTR. */
static void drain(struct session *session, int64_t limit_ns)
{
    int64_t until_ns = clock_now_ns() + limit_ns;
    while (session->stops.pending.count && clock_now_ns() < until_ns &&
           !stop_all_are_stuck(session, DRAIN_STUCK_NS))
        await(session, MIN(until_ns, clock_now_ns() + DRAIN_STUCK_NS));
}

/** False if the tracing thread has to be replaced. */
static bool sample_until_finished(struct session *session)
{
    int64_t duration_ns = session->options->duration_ns;
    int64_t end_ns = duration_ns ? session->ticker.start_ns + duration_ns : NEVER;
    for (;;) {
        atomic_fetch_add(&session->stops.heartbeat, 1);
        for (const struct request *request; (request = channel_next(&session->channel));) {
            loop_serve(session, request, false);
            stop_collect_if_pending(session);
        }
        int64_t now_ns = clock_now_ns();
        if (session->channel.closed ||
            (session->ticker.ticks && (session->finishing || shortage_errno() || now_ns >= end_ns)))
            return true;
        if (now_ns >= session->ticker.next_ns && !stop_all_are_stuck(session, STUCK_NS))
            tick(session, now_ns);
        else if (session->catch_up_ns && now_ns >= session->catch_up_ns)
            catch_up(session);
        if (stop_all_are_stuck(session, STUCK_NS))
            return false;
        if (session->table.has_reaped)
            thread_table_settle(&session->table);
        await(session, MIN(MIN(session->ticker.next_ns, end_ns), session->catch_up_ns ?: NEVER));
    }
}

void *loop_sample(void *opaque)
{
    struct session *session = opaque;
    AUTO_ERROR struct error *error = tracer_open(&session->stops.tracer);
    if (error) {
        loop_end(session, error->errnum);
        return NULL;
    }
    session->tracing_tid = (pid_t)syscall(SYS_gettid);
    session->priority = priority_raise();
    placement_resume(&session->placement);
    if (sample_until_finished(session)) {
        /* One more tick, so that the newest threads have a stack too. */
        session->finishing = session->outbox.is_closing = true;
        if (!session->channel.closed)
            tick(session, clock_now_ns());
        drain(session, session_is_single_pass(session) ? DRAIN_NS : LAST_SAMPLES_NS);
        if (session->clocks->ring_bytes && !session->stops.pending.count)
            await(session, clock_now_ns() + LAST_FIRINGS_NS);
        loop_end(session, shortage_errno());
        drain(session, DRAIN_NS);
    }
    session->priority = (struct priority){0};
    nudger_disarm(&session->nudger);
    stop_forget_all(session);
    tracer_close(&session->stops.tracer);
    return NULL;
}

void loop_linger(struct session *session)
{
    session->ended = true;
    stop_collect(session);
    while (!session->channel.closed) {
        await(session, NEVER);
        while (channel_next(&session->channel))
            continue;
    }
}
