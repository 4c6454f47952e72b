#include "sampler/session.h"

#include "sampler/stack_copy.h"
#include "util/clock.h"

#define MAX_BACKLOG_BYTES (64 * MIB)
#define BATCH_BYTES (128 * KIB)
#define BATCH_NS (8 * NS_PER_MS)
#define WARM_BUFFER_BYTES (64 * KIB)
#define SINGLE_LOOK_RETRY_NS NS_PER_MS

void session_init(struct session *session, const struct sampler_options *options, int fd)
{
    *session = (struct session){
        .options = options,
        .channel.fd = fd,
        .child_signal_fd = -1,
        .stack_buffer = mem_resize(NULL, SNAPSHOT_MAX_RANGES, SNAPSHOT_MAX_STACK_BYTES),
        .random = clock_now_ns(),
        .interval_ns =
            options->frequency_hz ? NS_PER_S / options->frequency_hz : SINGLE_LOOK_RETRY_NS,
    };
    /* Take the page faults now, and not while a thread is stopped. */
    memset(session->stack_buffer, 1, WARM_BUFFER_BYTES);
    placement_init(&session->placement);
}

void session_send(struct session *session, struct event *event)
{
    if (!event->time_ns)
        event->time_ns = clock_now_ns();
    struct iovec parts[1 + SNAPSHOT_MAX_RANGES] = {{event, sizeof(*event)}};
    size_t ranges = event->type == EVENT_THREAD ? event->thread.snapshot.range_count : 0;
    for (size_t i = 0; i < ranges; i++) {
        const struct stack_range *range = &event->thread.snapshot.ranges[i];
        parts[1 + i] = (struct iovec){(void *)range->bytes, range->size};
    }

    /* At high rates, wake the tool once for several ticks. */
    if (!channel_backlog(&session->channel))
        session->flush_ns = session->interval_ns < BATCH_NS / 2 && session->options->frequency_hz
                                ? event->time_ns + BATCH_NS
                                : 0;
    channel_put(&session->channel, parts, 1 + ranges);
    if (event->type != EVENT_THREAD || channel_backlog(&session->channel) > BATCH_BYTES)
        session->flush_ns = 0;
}

struct event session_thread_event(const struct watched_thread *thread)
{
    struct event event = {
        .type = EVENT_THREAD,
        .pid = thread->watch->process.pid,
        .tid = thread->tid,
        .thread = {.state = thread->stat.state,
                   .is_new = thread->is_new,
                   .totals = thread->totals,
                   .snapshot.syscall.number = SYSCALL_NONE},
    };
    memcpy(event.thread.name, thread->stat.name, sizeof(event.thread.name));
    return event;
}

void session_send_thread(struct session *session, struct watched_thread *thread,
                         struct event *event)
{
    struct thread_event *look = &event->thread;
    if (channel_backlog(&session->channel) > MAX_BACKLOG_BYTES && look->kind != SAMPLE_NONE) {
        session->totals.dropped_snapshots++;
        thread->resting_runs = -1;
        thread->resting_hash = 0;
        look->kind = SAMPLE_MISSED;
        look->snapshot.range_count = 0;
    }
    /* The totals are cumulative, so a later event makes up for this one. */
    if (channel_backlog(&session->channel) > 2 * MAX_BACKLOG_BYTES && !session->finishing)
        return;
    /* Its allocation counters are found by this, even if it never gives a snapshot. */
    stack_copy_find_thread_pointer(thread);
    look->snapshot.thread_pointer = thread->thread_pointer;
    thread->announced = true;
    thread->has_snapshot |= look->snapshot.range_count > 0;
    session_send(session, event);
}
