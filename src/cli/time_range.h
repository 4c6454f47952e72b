/* --from and --to: which part of a saved profile is meant. */
#pragma once

#include "cli/options.h"

static inline bool time_range_is_given(const struct options *options)
{
    return options->from.kind != TIME_NOT_GIVEN || options->to.kind != TIME_NOT_GIVEN;
}

/** From the start of a profile. */
struct time_range {
    int64_t from_ns, to_ns;
};

/** The part of @profile that @options ask for. Fails if it has no times, or none of that part. */
struct error *time_range_find(const struct options *options, const struct profile *profile,
                              struct time_range *range_ret);

/** Narrow @profile to that part, if one is asked for. */
struct error *time_range_apply(const struct options *options, struct profile *profile);
