/* --from and --to, applied to a finished profile. */
#pragma once

#include "profile/profile.h"

/**
 * Make @profile, whose history is known, one of the time from @from_ns to @to_ns, which lies within
 * it. Figures that were measured only over the whole become unknown. No stack may be added
 * afterwards.
 */
void profile_narrow(struct profile *profile, int64_t from_ns, int64_t to_ns);
