/*
 * A stop, from seizing a thread to letting it go. Several can be pending at once. One that does not
 * come is given up: a thread that runs cannot be detached, so the tracing thread then ends, which
 * makes the kernel let go, and another takes its place.
 */
#pragma once

#include "sampler/session.h"

/**
 * Ask the running thread of @due to stop, and wait for that only briefly: stop_collect() finishes
 * the rest. False if it could not be seized.
 */
bool stop_begin(struct session *session, const struct due_stop *due);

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

/** Run job(@argument), which reads the memory of @thread, with no stop kept waiting for that. */
void stop_read_memory(struct session *session, const struct sampler_thread *thread,
                      void (*job)(void *argument), void *argument);

/** @thread has a pending stop, but sleeps in a way that a stop does not end. */
void stop_note_blocked(struct session *session, const struct sampler_thread *thread);

/** When stop_collect() is next due to give up a stop, or INT64_MAX. */
int64_t stop_next_deadline_ns(const struct session *session);

/**
 * Whether stops are pending, and each was given up or has waited for @patience_ns on a thread that
 * is not running.
 */
bool stop_all_are_stuck(struct session *session, int64_t patience_ns);

/** The tracing thread is about to end. */
void stop_forget_all(struct session *session);
