/* The recent past of a recording, as the profiles of its last periods. */
#pragma once

#include "recorder/recorder.h"

/** Set the first two fields; the rest start zeroed. */
struct window {
    struct recorder *recorder; /* borrowed */
    int64_t length_ns;

    VEC(struct profile *) periods;     /* the oldest first */
    VEC(struct recorder_mark *) marks; /* where each of them ended */
    struct recorder_mark *start;       /* where the first began; NULL at the recording's start */
    int64_t until_ns;                  /* from that start, how far they reach */
    const struct profile *moment;      /* the one that ended at a trigger, until its capture */
};

void window_free(struct window *window);

/** End a period if one is due, and drop those that are too old, unless a capture is under way. */
void window_step(struct window *window);

/** A trigger fires: end a period with a dump, and keep all from now on. Returns the time of day. */
int64_t window_freeze(struct window *window);

/** The capture for @trigger, up to now, which the caller frees. The window then moves on again. */
struct profile *window_capture(struct window *window, const struct profile_trigger *trigger);
