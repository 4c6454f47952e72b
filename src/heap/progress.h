/* How the long parts of a survey say how far they are, and learn that they should give up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct heap_progress {
    bool (*report)(void *context, const struct heap_progress *progress); /* false to give up */
    void *context;
    uint64_t done_bytes, total_bytes;
    bool has_given_up;
};

/** Count @bytes more as done. Returns whether to go on. */
static inline bool heap_progress_advance(struct heap_progress *progress, uint64_t bytes)
{
    progress->done_bytes += bytes;
    if (progress->report && !progress->has_given_up)
        progress->has_given_up = !progress->report(progress->context, progress);
    return !progress->has_given_up;
}
