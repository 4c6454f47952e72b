/*
 * When the samples of a profile were taken. Its stacks hold the sums, and this holds the same
 * weights once more, each with its stretch of time. When there are too many, the short ones are
 * rounded to a coarser grid, and those of one stack in one cell become one.
 */
#pragma once

#include "profile/states.h"
#include "profile/unknown.h"
#include "util/clock.h"
#include "util/vec.h"

#define HISTORY_FINEST_NS (10 * NS_PER_MS)
#define HISTORY_COARSEST_NS (INT64_C(1) << 53)

/** A history holds at most twice as many samples as this and the profile's stacks together. */
#define HISTORY_SPARE_SAMPLES 50000

/** Its weights are spread evenly over its time. Those of one thread may overlap a little. */
struct timed_sample {
    int64_t start_ns;  /* from the start of the profile */
    int64_t length_ns; /* at least 1 */
    uint32_t stack;
    enum thread_state state;
    int64_t count; /* 0 if it only adds weight */
    int64_t weights[WEIGHT_COUNT], system_ns;
};

static inline int64_t timed_sample_end_ns(const struct timed_sample *sample)
{
    return sample->start_ns + sample->length_ns;
}

/** The share of @sample, from 0 to 1, that lies between these two times. */
double timed_sample_share(const struct timed_sample *sample, int64_t from_ns, int64_t to_ns);

struct history {
    int64_t resolution_ns; /* to which the times are right; unknown if the samples have none */
    VEC(struct timed_sample) samples; /* in any order */
    size_t after_coarsening;          /* how many were left the last time */
};

static inline bool history_is_known(const struct history *history)
{
    return history->resolution_ns > 0;
}

/** Add @sample to the history of a profile that has @stack_count stacks. */
void history_add(struct history *history, struct timed_sample sample, size_t stack_count);

/** Move what lies beyond @end_ns to just before it. */
void history_clip(struct history *history, int64_t end_ns);

/** Make one sample of each wait that was cut in pieces. */
void history_join_waits(struct history *history);

/** Give each sample the stack that @new_stack has for its old one, or drop it for PROFILE_NONE. */
void history_renumber(struct history *history, const uint32_t *new_stack);
