/*
 * Cuts one thread's time into runs: stretches in which it was mostly in one function, and either
 * on a core or off it. A stack is in the runs of all its functions at once.
 */
#pragma once

#include "report/chronicle.h"
#include "report/labels.h"

/** Samples `first` to `last` of a sequence. */
struct run {
    size_t first, last;
    double wall_ns; /* of those of them that are in the function */
    double span_ns; /* of them all */
};

/** All the runs of one function in one of the two states. */
struct run_tally {
    uint32_t label;
    bool is_waiting;
    double wall_ns;
    struct run longest; /* of those that the thread's first moments are not part of */
    size_t alike;       /* how many are at least a quarter as long, itself too */
    double alike_ns;
};

typedef VEC(struct run_tally) run_tallies;

/** Set the first field, which is borrowed, and zero the rest. It serves each thread in turn. */
struct run_finder {
    const struct labels *labels;
    struct open_run *open; /* two for each label */
    label_path path;
    size_t steps;
};

void run_finder_free(struct run_finder *finder);

/** Replace @tallies by those of @samples. False once the profile has proved too large for this. */
bool runs_tally(struct run_finder *finder, struct sample_sequence samples, run_tallies *tallies);

/** The functions of @sample that count, outermost first. Valid until the next call. */
const label_path *runs_path(struct run_finder *finder, const struct timed_sample *sample);

static inline bool runs_is_waiting(const struct timed_sample *sample)
{
    return sample->state != THREAD_RUNNING;
}
