/*
 * The search for displaced binaries: those that are mapped from inside an archive, that a loader or
 * a packer has copied into memory, or whose segments have been moved onto other pages. It starts
 * from code that belongs to no binary, and looks for a file header at or before it.
 *
 * Most such code is a JIT compiler's, in any number of mappings. So the looks are counted: mappings
 * that are new come first, and the others take turns.
 */
#pragma once

#include "modules/mapped_binary.h"

struct displaced_search {
    const struct process_view *view;
    const struct maps *earlier_maps; /* those of the last search */
    uint64_t *turn;                  /* an address, kept from one search to the next */

    /** Whether a binary that has been found lies in part between @start and @end. */
    bool (*is_taken)(void *context, uint64_t start, uint64_t end);
    /** False to end the search. */
    bool (*take)(void *context, const struct mapped_binary *binary);
    void *context;
};

/** @likely has @count addresses at which binaries have begun before. */
void displaced_search_run(const struct displaced_search *search, const uint64_t *likely,
                          size_t count);
