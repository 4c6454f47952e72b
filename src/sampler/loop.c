#include "sampler/loop.h"

#include <math.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "sampler/look.h"
#include "sampler/stop.h"
#include "sampler/watch.h"
#include "util/clock.h"
#include "util/random.h"

#define NEVER INT64_MAX
#define LATE_NS NS_PER_MS
#define MAX_REST_NS (5 * NS_PER_MS)
#define STUCK_NS (200 * NS_PER_MS)
/* At the end, how long to wait for a thread that we hold and that has no core. */
#define DRAIN_NS (500 * NS_PER_MS)
#define LAST_SAMPLES_NS (10 * NS_PER_MS) /* for how much of that its sample is still wanted */
#define DRAIN_STUCK_NS (20 * NS_PER_MS)

static void serve(struct session *session, const struct request *request)
{
    struct watched_thread *thread = int_map_pointer(&session->threads, request->id);
    if (request->type == REQUEST_WATCH)
        watch_add(session, request->id, true);
    else if (request->type == REQUEST_GO_STACKS)
        watch_note_go(session, request->id);
    else if (request->type == REQUEST_FINISH)
        session->finishing = true;
    else if (request->type == REQUEST_STACK_LIMIT && thread)
        thread->stack_limit = request->stack_bytes;
    else if (request->type == REQUEST_OTHER_STACKS && thread)
        thread->watch->copies_other_stacks = true;
    else if (request->type == REQUEST_STOP_THREAD && thread)
        look_closer(session, thread);
}

/** Sleep until @until_ns, a request, a stop or an exit, and send the events that are due. */
static void await(struct session *session, int64_t until_ns)
{
    struct channel *channel = &session->channel;
    /* Waking the tool now could take a core from a thread that is about to stop. */
    int64_t flush_ns = session->flush_ns;
    if (session->holds.count && session->flush_ns < session->tick_ns + NS_PER_MS)
        flush_ns = session->tick_ns + NS_PER_MS;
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
    if (sources[1].revents && read(session->child_signal_fd, &signal, sizeof(signal)) > 0)
        stop_collect(session);
    if (sources[0].revents & ~POLLOUT)
        channel_fill(channel);
}

bool loop_await_start(struct session *session)
{
    while (!session->channel.closed) {
        await(session, NEVER);
        for (const struct request *request; (request = channel_next(&session->channel));) {
            if (request->type == REQUEST_START)
                return true;
            VEC_PUSH(&session->early_requests, *request);
        }
    }
    return false;
}

/** Move on to the next slot that is not over at @time_ns. */
static void advance_slot(struct session *session, int64_t time_ns)
{
    int64_t present = (time_ns - session->start_ns) / session->interval_ns;
    /* The first tick reads every thread, and so does not count as falling behind. */
    if (session->totals.ticks > 1)
        session->totals.missed_ticks += MAX(present - session->slot - 1, 0);
    session->slot = MAX(present, session->slot + 1);
}

/*
 * A tick falls anywhere in its slot, so that no periodic target can keep step with it. But where
 * threads share cores, our stops decide when their bursts start, and slots would rarely put a tick
 * right after that. Gaps that are exponential, if noisier, see every moment alike.
 */
static void schedule_tick(struct session *session)
{
    /* With real-time priority we must leave others some of the core, however high the rate. */
    int64_t now_ns = clock_now_ns(), interval_ns = session->interval_ns;
    int64_t busy_ns = now_ns - session->tick_ns;
    int64_t from_ns = now_ns + (busy_ns > interval_ns / 2 ? MIN(busy_ns / 2, MAX_REST_NS) : 0);
    advance_slot(session, from_ns);

    double chance = random_unit(&session->random);
    if (session->reordered_ns && now_ns - session->reordered_ns < NS_PER_S) {
        int64_t mean_ns = MAX(interval_ns - busy_ns, interval_ns / 2);
        session->next_tick_ns = from_ns - (int64_t)(log(1 - chance) * mean_ns);
        session->slot = (session->next_tick_ns - session->start_ns) / interval_ns;
        if (!session->priority.is_real_time)
            nudger_arm(&session->nudger, session->next_tick_ns);
    } else {
        int64_t slot_ns = session->start_ns + session->slot * interval_ns;
        session->next_tick_ns = MAX(slot_ns + (int64_t)(chance * interval_ns), from_ns);
    }
}

static void settle_watches(struct session *session)
{
    session->has_reaped = false;
    for (size_t i = session->watches.count; i-- > 0;) {
        if (!watch_settle(session, session->watches.items[i])) {
            watch_free(session->watches.items[i]);
            VEC_SWAP_REMOVE(&session->watches, i);
        }
    }
}

/** Read all counters before any stop: a stop hands the thread's core to a queued one. */
static void tick(struct session *session, int64_t now_ns)
{
    session->tick_ns = now_ns;
    nudger_disarm(&session->nudger);
    session->totals.late_ticks += session->totals.ticks && now_ns - session->next_tick_ns > LATE_NS;
    session->totals.ticks++;
    VEC_FOREACH (watch, &session->watches)
        watch_read_counters(session, *watch);
    VEC_FOREACH (watch, &session->watches) {
        for (size_t i = 0; i < (*watch)->hot.count; i++) {
            look_at(session, (*watch)->hot.items[i]);
            stop_collect_if_holding(session);
        }
    }
    settle_watches(session);
    placement_settle(&session->placement);
    if (session->totals.ticks == 1)
        session_send(session, &(struct event){.type = EVENT_SWEPT});
    schedule_tick(session);
}

void loop_end(struct session *session, int errnum)
{
    session->finishing = true;
    VEC_FOREACH (watch, &session->watches)
        watch_finish(session, *watch);
    session->watches.count = 0;
    session_send(session,
                 &(struct event){.type = EVENT_END, .code = errnum, .totals = session->totals});
    session->ended = true;
}

/** A thread that the kernel lets go of, rather than we, may be left with an EINTR. */
static void drain(struct session *session, int64_t limit_ns)
{
    int64_t until_ns = clock_now_ns() + limit_ns;
    while (session->holds.count && clock_now_ns() < until_ns &&
           !stop_all_are_stuck(session, DRAIN_STUCK_NS))
        await(session, MIN(until_ns, clock_now_ns() + DRAIN_STUCK_NS));
}

/** False if the tracing thread has to be replaced. */
static bool sample_until_finished(struct session *session)
{
    int64_t duration_ns = session->options->duration_ns;
    int64_t end_ns = duration_ns ? session->start_ns + duration_ns : NEVER;
    for (;;) {
        atomic_fetch_add(&session->heartbeat, 1);
        for (const struct request *request; (request = channel_next(&session->channel));) {
            serve(session, request);
            stop_collect_if_holding(session);
        }
        int64_t now_ns = clock_now_ns();
        if (session->channel.closed ||
            (session->totals.ticks && (session->finishing || now_ns >= end_ns)))
            return true;
        if (now_ns >= session->next_tick_ns) {
            tick(session, now_ns);
            if (stop_all_are_stuck(session, STUCK_NS))
                return false;
        }
        if (session->has_reaped)
            settle_watches(session);
        await(session, MIN(session->next_tick_ns, end_ns));
    }
}

void *loop_sample(void *opaque)
{
    struct session *session = opaque;
    AUTO_ERROR struct error *error = tracer_open(&session->tracer);
    if (error) {
        loop_end(session, error->errnum);
        return NULL;
    }
    session->priority = priority_raise();
    if (sample_until_finished(session)) {
        /* One more tick, so that the newest threads have a stack too. */
        session->finishing = true;
        if (!session->channel.closed)
            tick(session, clock_now_ns());
        drain(session, session->options->frequency_hz ? LAST_SAMPLES_NS : DRAIN_NS);
        loop_end(session, 0);
        drain(session, DRAIN_NS);
    }
    session->priority = (struct priority){0};
    nudger_disarm(&session->nudger);
    stop_forget_all(session);
    tracer_close(&session->tracer);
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
