/*
 * The sample stream: all that a recording finds goes through it to the sinks, and it keeps none.
 *
 * It is cut into periods: one for a whole `record`, and one for each refresh of `top`. A sample is
 * sent once its weights are known, so not always in order of time, but within its period. Threads
 * and processes are sent when they are first seen, when they exit and when a period ends.
 */
#pragma once

#include "sample/stack_pool.h"

/** What a callback is passed lasts only until it returns. Each may be NULL. */
struct sink {
    /** These two bring figures that replace those sent before in this period. */
    void (*set_process)(struct sink *sink, const struct sample_process *process);
    void (*set_thread)(struct sink *sink, const struct sample_thread *thread);

    void (*add_sample)(struct sink *sink, const struct sample *sample);

    /** What was sent of the counters of its threads with these ids measured something else. */
    void (*void_counters)(struct sink *sink, const struct sample_process *process,
                          uint64_t first_id, uint64_t last_id);
};

/** Set the first two fields; the rest start zeroed. */
struct stream {
    struct catalog *catalog; /* which the stream is a user of */
    int64_t period_start_ns;

    struct stack_pool stacks;
    VEC(struct sink *) sinks; /* borrowed */
    finding_list warnings;    /* of the whole recording */
    uint64_t last_id;
};

void stream_free(struct stream *stream);

/** Each gives a new one, of which nothing is known yet. */
struct sample_process stream_new_process(struct stream *stream);
struct sample_thread stream_new_thread(struct stream *stream, const struct sample_process *process);

void stream_free_thread(struct stream *stream, struct sample_thread *thread);

void stream_send_process(struct stream *stream, const struct sample_process *process);
void stream_send_thread(struct stream *stream, const struct sample_thread *thread);
void stream_send_sample(struct stream *stream, const struct sample *sample);

/** Take back the counters that were sent of the threads of @process that came after @after_id. */
void stream_void_counters(struct stream *stream, const struct sample_process *process,
                          uint64_t after_id);

/** Move the warnings about single processes, which could pile up without end, to @period. */
void stream_hand_over_warnings(struct stream *stream, struct profile *period);

/** Add @finding to the warnings. */
void stream_note(struct stream *stream, const struct finding *finding);
