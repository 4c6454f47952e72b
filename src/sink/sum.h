/*
 * sink/ holds what a sample stream can end in. This one adds a period of it up into a profile, and
 * stack_tally.h keeps only which code ran, for as long as it is asked to.
 */
#pragma once

#include "sample/stream.h"

struct sum {
    struct sink sink;
    struct profile *profile;
    struct int_map indexes; /* of its threads and processes, by their ids in the stream */
};

/** Begin an empty profile that shares @catalog. */
struct sum sum_open(struct catalog *catalog);
void sum_free(struct sum *sum);

/** Hand over the profile, and begin an empty one. */
struct profile *sum_take(struct sum *sum);

/** Where the thread or process with @id is in the profile, or PROFILE_NONE. */
uint32_t sum_index_of(const struct sum *sum, uint64_t id);

/** Add the count and weights of @sample to its stack of @thread in @profile. */
void sum_add_sample(struct profile *profile, uint32_t thread, const struct sample *sample);
