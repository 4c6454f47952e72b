/*
 * Two things can go wrong between a snapshot and our reading of it, once the collector has freed a
 * function. The function may look intact, while other text has taken the place of its name and
 * source. Or a program that makes scripts in a loop has put a new function, with its closure and
 * its bytecode, at the very same addresses. A heap's list of scripts, from which the collector
 * strikes the dead, and in which ids count up, tells of both.
 */
#pragma once

#include "runtime/v8/heap.h"

#define V8_SCRIPT_HINTS 256
#define V8_HISTORIES 64
#define V8_HISTORY_LENGTH 64

/** A zeroed one knows nothing yet. */
struct v8_liveness {
    uint64_t root_distance;          /* from the pointer to the list of scripts up to its heap */
    int64_t next_search_ns;          /* for that */
    uint32_t hints[V8_SCRIPT_HINTS]; /* where scripts were in the list */

    /** Which script was the newest of a heap when. */
    struct v8_history {
        uint64_t heap_address, count;
        int32_t doubtful; /* how many of the newest at the first look may have been just made */
        struct v8_newest {
            int64_t time_ns;
            int32_t id;
        } first, latest[V8_HISTORY_LENGTH];
    } histories[V8_HISTORIES];
    size_t history_count;
};

/** Whether @shared, function @number of @script, is alive, and was at the time of the snapshot. */
bool v8_has_been_alive(struct v8_liveness *liveness, const struct v8_heap *heap, uint64_t script,
                       uint32_t number, uint64_t shared);
