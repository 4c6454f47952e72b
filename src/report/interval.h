/* What a recording that is still running has added since an earlier moment. */
#pragma once

#include "profile/profile.h"

/** The figures of a profile at one moment. A zeroed mark is the start of the recording. */
struct interval_mark {
    int64_t duration_ns;
    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_stack) stacks;
};

void interval_mark_set(struct interval_mark *mark, const struct profile *profile);
void interval_mark_free(struct interval_mark *mark);

/** A profile in which times, counts and weights are those since a mark. Indexes stay the same. */
struct interval {
    struct profile profile;
    struct interval_mark storage;
};

/** All else is borrowed from @whole, so the interval is valid only until that changes. */
void interval_open(struct interval *interval, const struct profile *whole,
                   const struct interval_mark *since);
void interval_close(struct interval *interval);
