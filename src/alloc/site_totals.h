/*
 * A runtime may keep a memory profile of its own: running totals for each stack that allocates.
 * A source of site totals reads one, and gives what has been added since it was opened.
 */
#pragma once

#include "alloc/source.h"
#include "util/vec.h"

struct site_total {
    uint64_t *return_addresses; /* the innermost first */
    size_t depth;
    bool is_cut;                      /* the runtime kept no more of the stack */
    int64_t samples, bytes;           /* allocated; neither ever shrinks */
    int64_t live_samples, live_bytes; /* of those, as far as a garbage collection has told */
    int64_t judged_bytes;             /* of `bytes`, those of which one has told */
};

typedef VEC(struct site_total) site_total_list;

struct site_totals_source {
    const char *name; /* in reports */

    /**
     * Begin with the runtime in @module. With @from_zero, all that the program has allocated so far
     * counts too. The reader borrows @process and the module's image.
     */
    struct error *(*open)(struct process *process, const struct loaded_module *module,
                          bool from_zero, void **reader_ret);

    /**
     * Bring the totals up to date, and point to them. Sites are only ever appended. An error tells
     * why there are none now, and leaves those of the last call valid.
     */
    struct error *(*read)(void *reader, const site_total_list **totals_ret);

    void (*close)(void *reader);
};
