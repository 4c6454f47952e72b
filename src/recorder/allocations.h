/* Keeps the allocation figures of one process and its threads up to date. */
#pragma once

#include "recorder/allocation_context.h"

/** Lasts until the process calls exec; the next tracker adds to the same threads. */
struct allocation_tracker;

/** Why the counters that a thread has when first read are, or are not, part of the recording. */
enum thread_origin {
    THREAD_EXISTING, /* older than the recording: only growth counts */
    THREAD_NEW,      /* started, or called exec, during the recording: everything counts */
    THREAD_FORKED,   /* the first thread of a new child: its counters may be its parent's */
};

/** Copies @context, whose pointers are borrowed. */
struct allocation_tracker *allocation_tracker_new(const struct allocation_context *context);

/** Gives up the lease. */
void allocation_tracker_free(struct allocation_tracker *tracker);

/**
 * @thread, which is borrowed and whose ns_tid is set, is new to the tracker or has run since it was
 * last read. @thread_pointer is 0 if it is not known.
 */
void allocation_tracker_touch(struct allocation_tracker *tracker, struct sample_thread *thread,
                              enum thread_origin origin, uint64_t thread_pointer);

/** @thread has exited, and keeps what was last read. */
void allocation_tracker_remove_thread(struct allocation_tracker *tracker,
                                      const struct sample_thread *thread);

/**
 * Called about every 10 ms: look for a source if the modules changed, read the counters of the
 * threads that were touched, renew the lease and collect site samples.
 */
void allocation_tracker_step(struct allocation_tracker *tracker, int64_t now_ns);

/** What the source of its sites says of its work; zeroed without one. */
struct site_status allocation_tracker_site_status(const struct allocation_tracker *tracker);

/** How much of the process's RSS that source has caused by now. */
int64_t allocation_tracker_measure_footprint(struct allocation_tracker *tracker);

/** Whether the source cannot read a thread without its thread pointer. */
bool allocation_tracker_needs_thread_pointer(const struct allocation_tracker *tracker);

/**
 * Collect the last site samples and add the warnings. If the program runs on, first read every
 * thread once more.
 */
void allocation_tracker_finish(struct allocation_tracker *tracker, enum program_ending ending,
                               int64_t now_ns);
