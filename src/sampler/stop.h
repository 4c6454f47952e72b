/* A stop, from the interrupt to the sample. Several can be under way at once. */
#pragma once

#include "sampler/session.h"

/**
 * Ask @thread to stop, and wait for that only briefly: stop_collect() finishes the rest.
 * @requested marks the answer to REQUEST_STOP_THREAD. False if it could not be seized.
 */
bool stop_begin(struct session *session, struct watched_thread *thread, int64_t span_ns,
                bool requested);

/** Sample and release every thread that has stopped, and reap those that have exited. */
void stop_collect(struct session *session);

/** The same between other work, so that no thread waits for a whole sweep. */
static inline void stop_collect_if_holding(struct session *session)
{
    if (session->holds.count)
        stop_collect(session);
}

/** @thread is held but sleeps in a way that a stop does not end. */
void stop_note_blocked(struct session *session, const struct watched_thread *thread);

/** Whether there are holds, and every one has waited too long for a thread that is not running. */
bool stop_all_are_stuck(struct session *session, int64_t patience_ns);

/** The tracing thread is about to end, which makes the kernel let go of every thread. */
void stop_forget_all(struct session *session);
