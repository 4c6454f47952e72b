/*
 * Where glibc's malloc keeps its state. Its two variables have no symbols in a stripped library,
 * but their initial values in the file give both their places and their layouts away:
 *
 * - main_arena is all zeros up to `next`, which points back to its start. What comes between `top`
 *   and `next` has never changed, so that distance also tells whether there are fast bins.
 * - mp_ starts with three thresholds of 128 KiB, and has the limit of 65,536 mapped blocks right
 *   after their count.
 *
 * A library that was replaced on disk may be known only as a copy from memory, where both are in
 * use. They are then told by the arena's empty bins, and by that limit. Where the arena starts is
 * then open, until its ring is followed.
 *
 * Neither a version number nor machine code is consulted, so a static program is no different.
 */
#pragma once

#include "elf/image.h"

#define MALLOC_FAST_BINS 10
#define MALLOC_LAYOUT_GUESSES 3

/** Addresses are the image's own. */
struct malloc_layout {
    uint64_t main_arena;
    uint32_t top, next, system_bytes, arena_size; /* in an arena */
    uint32_t fast_bins;                           /* likewise, or 0 if it has none */

    uint64_t mapped_count, mapped_bytes; /* in mp_ */

    /* In a library: a word that the loader sets to how far this much into its thread-local block
     * is from the thread pointer. 0 if there is none. */
    uint64_t tls_slot, tls_slot_offset;
};

/** One, or else guesses with the likeliest first. */
struct malloc_layouts {
    struct malloc_layout items[MALLOC_LAYOUT_GUESSES];
    size_t count;
};

/** NULL unless @image contains glibc's malloc. The answer is kept with @image. */
const struct malloc_layouts *malloc_layouts_of(struct image *image);

/**
 * Search @count @words at @address, which have their initial values unless they @are_used. False
 * unless each variable is there just once.
 */
bool malloc_layout_find(const uint64_t *words, size_t count, uint64_t address, bool are_used,
                        struct malloc_layouts *layouts_ret);
