/* A stop, from the interrupt to the sample. Several can be pending at once. */
#pragma once

#include "sampler/session.h"

/**
 * Ask the running @thread to stop, for a sample that stands for @period_ns, and wait for that only
 * briefly: stop_collect() finishes the rest. False if it could not be seized.
 */
bool stop_begin(struct session *session, struct sampler_thread *thread, int64_t period_ns);

/** Likewise for a blocked one, whose last snapshot is to be replaced by one with all registers. */
bool stop_begin_for_registers(struct session *session, struct sampler_thread *thread);

/** Sample and release every thread that has stopped, and reap those that have exited. */
void stop_collect(struct session *session);

/** The same between other work, so that no thread waits for a whole tick. */
static inline void stop_collect_if_pending(struct session *session)
{
    if (session->stops.pending.count)
        stop_collect(session);
}

/** @thread has a pending stop, but sleeps in a way that a stop does not end. */
void stop_note_blocked(struct session *session, const struct sampler_thread *thread);

/** Whether stops are pending, and each has waited too long for a thread that is not running. */
bool stop_all_are_stuck(struct session *session, int64_t patience_ns);

/** The tracing thread is about to end, which makes the kernel let go of every thread. */
void stop_forget_all(struct session *session);
