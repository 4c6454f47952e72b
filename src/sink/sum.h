/*
 * sink/ holds what a sample stream can end in. This one adds a period of it up into a profile, and
 * stack_tally.h keeps only which code ran, for as long as it is asked to.
 */
#pragma once

#include "sample/stream.h"

struct sum {
    struct sink sink;
    const struct stream *stream;
    struct profile *profile;
    struct int_map processes, threads; /* their indexes in it, by their ids in the stream */
};

/** Begin an empty profile that shares the catalog of @stream, which is borrowed. */
struct sum sum_open(const struct stream *stream);
void sum_free(struct sum *sum);

/** Hand over the profile, and begin an empty one. */
struct profile *sum_take(struct sum *sum);

/** Each gives the index in the profile, or PROFILE_NONE. */
uint32_t sum_process_index(const struct sum *sum, const struct sample_process *process);
uint32_t sum_thread_index(const struct sum *sum, const struct sample_thread *thread);

/** Add the count and weights of @sample to its stack of @thread in @profile, and return that. */
uint32_t sum_add_sample(struct profile *profile, uint32_t thread, const struct sample *sample);
