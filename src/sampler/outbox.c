#include "sampler/outbox.h"

#include "sampler/thread_files.h"
#include "util/clock.h"
#include "util/shortage.h"

#define MAX_BACKLOG_BYTES (64 * MIB)
#define SMALL_EVENTS_BYTES (128 * KIB) /* kept free for events without a snapshot */
#define BATCH_BYTES (128 * KIB)
#define BATCH_NS (8 * NS_PER_MS)

/** Without memory only the few events that the tool waits for are queued, out of the reserve. */
static bool is_worth_queueing(struct outbox *outbox, const struct event *event)
{
    if (channel_make_room(outbox->channel, SMALL_EVENTS_BYTES / 4))
        return true;
    shortage_note(ENOMEM);
    mem_release_reserve();
    return channel_make_room(outbox->channel, SMALL_EVENTS_BYTES / 4) ||
           event->type == EVENT_STARTED || event->type == EVENT_FIRST_TICK ||
           event->type == EVENT_END || event->type == EVENT_COMMAND_EXIT;
}

void outbox_send(struct outbox *outbox, struct event *event)
{
    if (!is_worth_queueing(outbox, event))
        return;
    if (!event->time_ns)
        event->time_ns = clock_now_ns();
    struct iovec parts[1 + SNAPSHOT_MAX_PARTS] = {{event, sizeof(*event)}};
    size_t count = 1;
    if (event->type == EVENT_THREAD)
        count += snapshot_list_parts(&event->thread.snapshot, parts + 1);

    /* At high rates, wake the tool once for several ticks. */
    int64_t patience_ns = outbox->frequency_hz * BATCH_NS > 2 * NS_PER_S ? BATCH_NS : 0;
    /* The stack of a new wait may need registers, which the tool must ask for while it lasts. */
    if (event->type == EVENT_THREAD && event->thread.kind != SAMPLE_WAITING)
        patience_ns = MAX(patience_ns, outbox->batch_ns);
    int64_t due_ns = patience_ns ? event->time_ns + patience_ns : 0;
    if (!channel_backlog(outbox->channel) || (outbox->batch_ns && due_ns < outbox->flush_ns))
        outbox->flush_ns = due_ns;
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
        .thread = {.state = thread_own_state(thread),
                   .is_new = thread->is_new,
                   .plan_serial = thread_plan(thread)->serial,
                   .moved_after_ns = thread->moved_after_ns,
                   .totals = thread->totals,
                   .snapshot.syscall.number = SYSCALL_NONE},
    };
    memcpy(event.thread.name, thread->stat.name, sizeof(event.thread.name));
    return event;
}

/** Short of memory, the queue is shorter. That is a shortage only if it cannot hold even one. */
static bool has_room_for(struct outbox *outbox, const struct snapshot *snapshot)
{
    struct iovec parts[SNAPSHOT_MAX_PARTS];
    size_t size = SMALL_EVENTS_BYTES, backlog = channel_backlog(outbox->channel);
    for (size_t i = snapshot_list_parts(snapshot, parts); i-- > 0;)
        size += parts[i].iov_len;
    if (shortage_errno() == ENOMEM || backlog > MAX_BACKLOG_BYTES)
        return false;
    /* A long queue leaves as much again for the threads and their stacks. */
    if ((backlog < MIB || mem_has_room(2 * backlog)) && channel_make_room(outbox->channel, size))
        return true;
    if (backlog < BATCH_BYTES)
        shortage_note(ENOMEM);
    return false;
}

void outbox_send_thread(struct outbox *outbox, struct sampler_thread *thread, struct event *event)
{
    struct thread_event *update = &event->thread;
    size_t backlog = channel_backlog(outbox->channel);
    if (update->kind != SAMPLE_NONE && !has_room_for(outbox, &update->snapshot)) {
        outbox->dropped_snapshots++;
        thread->resting_runs = -1;
        thread->resting_hash = 0;
        thread_event_drop_snapshot(update);
    }
    /* The totals are cumulative, so a later event makes up for this one. */
    if (!outbox->is_closing && (backlog > 2 * MAX_BACKLOG_BYTES ||
                                !channel_make_room(outbox->channel, SMALL_EVENTS_BYTES / 2)))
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
