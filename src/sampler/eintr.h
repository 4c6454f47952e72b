/*
 * Whose EINTR a stopped thread has, on a machine where only the code tells of a call. The stop may
 * have caused it. Or a signal did, and the stop has landed on the return from its handler, which
 * restores the same registers. The first argument is then whatever the handler left behind, so to
 * repeat the call would be far worse than to let it fail.
 */
#pragma once

#include "sampler/sightings.h"
#include "sampler/tracer.h"

enum eintr_cause {
    EINTR_BY_STOP,
    EINTR_BY_SIGNAL,
    EINTR_UNCERTAIN,
};

/** What was seen of the thread before its stop. */
struct eintr_history {
    uint64_t blocked_signals; /* between the seize and the interrupt */
    struct sightings sightings;
};

/** With EINTR_BY_STOP, the call of @event has its true first argument. */
enum eintr_cause eintr_find_cause(struct tracer_event *event, const struct eintr_history *history);
