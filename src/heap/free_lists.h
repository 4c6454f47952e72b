/*
 * Small chunks that have been freed wait on singly linked lists: an arena's fast bins, and a
 * thread's cache. To the walk they look live, so they are taken out of the census again.
 */
#pragma once

#include "heap/census.h"
#include "heap/fast_tally.h"
#include "heap/progress.h"

struct free_lists {
    const struct page_source *memory;
    struct census *census;
    struct heap_progress *progress;
    uint64_t scattered_steps; /* those that have needed a read of their own */
    bool is_cut_short;        /* there were too many of them */
    bool has_broken_bins;     /* a fast bin could not be followed to its end */
    bool is_estimate;         /* a tally was taken that is only close */
};

/** Each returns the bytes that it has found. Fast bins are followed only if @tally will not do. */
uint64_t free_lists_take_fast_bins(struct free_lists *lists, const struct malloc_state *state,
                                   const struct malloc_arena *arena, struct fast_tally *tally);
uint64_t free_lists_take_cache(struct free_lists *lists, const struct malloc_cache *cache);
