/* Adds up the samples of all chosen threads as if they were one's, so threads can come and go. */
#pragma once

#include "sample/stream.h"

struct stack_tally {
    struct sink sink;
    const char *const *filters; /* as for thread_filter_matches(); with none, all are chosen */
    size_t filter_count;
    struct profile *profile; /* with one nameless thread */
};

/** Its profile shares @catalog. @filters are borrowed. */
struct stack_tally stack_tally_open(struct catalog *catalog, const char *const *filters,
                                    size_t filter_count);

/** Accepts a zeroed one. */
void stack_tally_free(struct stack_tally *tally);

/** Forget all samples so far. */
void stack_tally_reset(struct stack_tally *tally);
