#include "sampler/outbox.h"

#include "sampler/thread_files.h"
#include "util/clock.h"

#define MAX_BACKLOG_BYTES (64 * MIB)
#define BATCH_BYTES (128 * KIB)
#define BATCH_NS (8 * NS_PER_MS)

void outbox_send(struct outbox *outbox, struct event *event)
{
    if (!event->time_ns)
        event->time_ns = clock_now_ns();
    struct iovec parts[1 + SNAPSHOT_MAX_PARTS] = {{event, sizeof(*event)}};
    size_t count = 1;
    if (event->type == EVENT_THREAD)
        count += snapshot_list_parts(&event->thread.snapshot, parts + 1);

    /* At high rates, wake the tool once for several ticks. */
    if (!channel_backlog(outbox->channel))
        outbox->flush_ns =
            outbox->frequency_hz * BATCH_NS > 2 * NS_PER_S ? event->time_ns + BATCH_NS : 0;
    channel_put(outbox->channel, parts, count);
    if (event->type != EVENT_THREAD || channel_backlog(outbox->channel) > BATCH_BYTES)
        outbox->flush_ns = 0;
}

struct event outbox_thread_event(const struct sampler_thread *thread)
{
    struct event event = {
        .type = EVENT_THREAD,
        .pid = thread->owner->process.pid,
        .tid = thread->tid,
        .thread = {.state = thread->stat.state,
                   .is_new = thread->is_new,
                   .plan_serial = thread_plan(thread)->serial,
                   .moved_after_ns = thread->moved_after_ns,
                   .totals = thread->totals,
                   .snapshot.syscall.number = SYSCALL_NONE},
    };
    memcpy(event.thread.name, thread->stat.name, sizeof(event.thread.name));
    return event;
}

void outbox_send_thread(struct outbox *outbox, struct sampler_thread *thread, struct event *event)
{
    struct thread_event *update = &event->thread;
    size_t backlog = channel_backlog(outbox->channel);
    if (backlog > MAX_BACKLOG_BYTES && update->kind != SAMPLE_NONE) {
        outbox->dropped_snapshots++;
        thread->resting_runs = -1;
        thread->resting_hash = 0;
        update->kind = SAMPLE_MISSED;
        snapshot_drop_memory(&update->snapshot);
    }
    /* The totals are cumulative, so a later event makes up for this one. */
    if (backlog > 2 * MAX_BACKLOG_BYTES && !outbox->is_closing)
        return;
    /* Its allocation counters are found by this, even if it never gives a snapshot. */
    update->snapshot.thread_pointer = thread_files_find_pointer(thread);
    thread->announced = true;
    thread->has_snapshot |= update->snapshot.range_count > 0;
    outbox_send(outbox, event);
}

void outbox_send_totals(struct outbox *outbox, struct sampler_thread *thread)
{
    struct event event = outbox_thread_event(thread);
    outbox_send_thread(outbox, thread, &event);
}
