/* What a report weighs stacks by: one of the profile's weights, or the counts of a foreign file. */
#pragma once

#include "profile/profile.h"
#include "util/text.h"

enum measure {
    MEASURE_CPU = WEIGHT_CPU,
    MEASURE_WALL = WEIGHT_WALL,
    MEASURE_ALLOC = WEIGHT_ALLOC,
    MEASURE_LIVE = WEIGHT_LIVE,
    MEASURE_SAMPLES = WEIGHT_COUNT,
    MEASURE_COUNT,
};

static inline bool measure_is_bytes(enum measure measure)
{
    return measure == MEASURE_ALLOC || measure == MEASURE_LIVE;
}

/** Whether any stack of @profile knows its @weight. */
bool profile_has_weight(const struct profile *profile, enum profile_weight weight);

/** @wanted, unless the stacks of @profile have only counts. */
enum measure measure_choose(const struct profile *profile, enum profile_weight wanted);

/** The weight of @stack in nanoseconds, bytes or samples; 0 if it is unknown. */
static inline double measure_stack(enum measure measure, const struct profile_stack *stack)
{
    return measure == MEASURE_SAMPLES ? stack->samples : (double)MAX(stack->weights[measure], 0);
}

double measure_total(enum measure measure, const struct profile *profile);

const char *measure_name(enum measure measure); /* "CPU time" */
const char *measure_unit(enum measure measure); /* "nanoseconds", "bytes" or "samples" */

/** "1.2 s", "14 MiB" or "1,471 samples". */
struct short_text measure_text(enum measure measure, double amount);

/** What the counts of @profile are, such as "cycles:P", if they are not samples; or NULL. */
const char *measure_foreign_unit(const struct profile *profile);

/** Like measure_name(), but that unit if @measure stands for it. It is not yet printable. */
const char *measure_name_in(const struct profile *profile, enum measure measure);

/** Like measure_text(), in the foreign @unit unless that is NULL. The caller frees it. */
char *measure_text_with(const char *unit, enum measure measure, double amount);

/** Whether @finding says that the weights are not all that their file has, or not what it has. */
bool measure_is_caveat(const struct finding *finding);

/** @part as a share of @whole: "41%", "2.5%", "<0.1%" or "0%". */
struct short_text percent_text(double part, double whole);

/** @amount rounded to the nearest integer that fits. */
int64_t round_to_int64(double amount);
