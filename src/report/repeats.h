/*
 * Findings that differ as data can read alike: two processes have the same trouble, or one file
 * holds as a bare sentence what another holds as a finding. A reader should see it once.
 */
#pragma once

#include "profile/profile.h"

/** Start with a zeroed one. The two lists run in parallel. */
struct distinct_warnings {
    struct string_pool sentences;
    VEC(const struct finding *) findings;
};

/** List the warnings of @profile in order, without those that read like an earlier one. */
void distinct_warnings_list(struct distinct_warnings *warnings, const struct profile *profile);
void distinct_warnings_free(struct distinct_warnings *warnings);
#define AUTO_DISTINCT_WARNINGS AUTO(distinct_warnings_free)

/** After a merge, remove each deadlock that reads like an earlier one of the same process. */
void repeats_drop_deadlocks(struct profile *profile);
