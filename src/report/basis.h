/*
 * How many samples the shares of a profile rest on, and whether that is enough. A share from n
 * samples is within 98 / sqrt(n) points of the truth 19 times in 20, and closer the further it is
 * from a half. They are too few when that is over 10 points, so below 96.
 */
#pragma once

#include "report/measure.h"

#define BASIS_ENOUGH_SAMPLES 96
#define BASIS_FINDING "few_samples" /* the kind of the warning, in JSON */

struct basis {
    enum measure measure;
    double samples; /* those with weight, or the sampled blocks; NAN if the file does not say */
    double worth;   /* as so many independent samples: more by wall time, as rests are timed */
};

/** Of the threads for which @chosen is set, or of all if it is NULL. */
struct basis basis_of(const struct profile *profile, enum measure measure, const bool *chosen);

/** Roughly, of a part that has this @share of the weight, from 0 to 1. */
static inline struct basis basis_part(struct basis whole, double share)
{
    return (struct basis){whole.measure, whole.samples * share, whole.worth * share};
}

/** False if there are none, or an unknown number. */
static inline bool basis_is_thin(struct basis basis)
{
    return basis.samples > 0 && basis.worth < BASIS_ENOUGH_SAMPLES;
}

/** "3 samples" or "40 sampled blocks", for a basis that is known. */
struct short_text basis_text(struct basis basis);

/** @part as a share of @whole: "44%", or on a thin @basis "~40% of 3 samples". */
struct short_text basis_share_text(struct basis basis, double part, double whole);

/** The sentence that warns of a thin @basis, or NULL. The caller frees it. */
char *basis_warning(struct basis basis);
