/* A profile's wall time by what was waited for. */
#pragma once

#include "profile/profile.h"

/**
 * Add the time of @total to the entry that is like it, or make one. Its findings must be the
 * profile's, and the locations of its owner's stack are @owner_locations.
 */
void wait_totals_add(struct profile *profile, const struct profile_wait_total *total,
                     const uint32_t *owner_locations);

/** Give each entry the stack that @new_stack has for its old one, or drop it for PROFILE_NONE. */
void wait_totals_renumber(struct profile *profile, const uint32_t *new_stack);

/**
 * The stacks' wall times have been cut down from @before_ns, and the entries have no times by which
 * to follow. So those of one stack become one, with just what they all have in common.
 */
void wait_totals_narrow(struct profile *profile, const int64_t *before_ns);
