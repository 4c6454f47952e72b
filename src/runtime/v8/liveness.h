/*
 * A function that the collector has freed may look intact long after other text has taken the place
 * of its name and source. But the collector strikes it from its script's list of functions, and a
 * script from its heap's list of scripts.
 */
#pragma once

#include "runtime/v8/heap.h"

#define V8_SCRIPT_HINTS 256

/** A zeroed one knows nothing yet. */
struct v8_liveness {
    uint64_t root_distance; /* from the pointer to the list of scripts up to its heap */
    int64_t next_search_ns; /* for that */
    uint32_t hints[V8_SCRIPT_HINTS]; /* where scripts were in the list */
};

/** Whether @shared, which is function @number of @script, has been freed, or may have been. */
bool v8_has_died(struct v8_liveness *liveness, const struct v8_heap *heap, uint64_t script,
                 uint32_t number, uint64_t shared);
