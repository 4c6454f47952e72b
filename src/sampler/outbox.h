/* The events that wait to go to the tool. The sampler never waits for it, so they are limited. */
#pragma once

#include "sampler/channel.h"
#include "sampler/threads.h"

/** Set the first two fields; the rest start zeroed. */
struct outbox {
    struct channel *channel;
    int frequency_hz;
    int64_t batch_ns; /* as in sampler_options */

    int64_t flush_ns; /* when the queued events are due to be sent */
    bool is_closing;  /* the events to come are the last, and nothing could make up for one */
    int64_t dropped_snapshots;
};

/** Queue @event. Sets its time if that is 0. */
void outbox_send(struct outbox *outbox, struct event *event);

/** An EVENT_THREAD of SAMPLE_NONE with what was last read of @thread. */
struct event outbox_thread_event(const struct sampler_thread *thread);

/** Queue such an event. When the queue is full its snapshot is dropped and counted. */
void outbox_send_thread(struct outbox *outbox, struct sampler_thread *thread, struct event *event);

/** Queue one that has only the totals. */
void outbox_send_totals(struct outbox *outbox, struct sampler_thread *thread);
