/* Several profiles as one. */
#pragma once

#include "profile/profile.h"

/**
 * The sum of @parts, whose units the caller has checked to agree. Processes stay apart by host,
 * pid and start time, and binaries are one by build id. Time that several parts cover counts once
 * in the duration, and time that none covers becomes a gap. The result has no trigger.
 */
struct profile *profile_merge(struct profile *const *parts, size_t count);

/**
 * Likewise, but each thread keeps the state, wait and last stack that it had at the end of the part
 * @moment. One that began later has none.
 */
struct profile *profile_merge_around(struct profile *const *parts, size_t count,
                                     const struct profile *moment);

/** Add the samples and weights of @stack to @sum, which is a stack of @into. */
void merge_stack_weights(struct profile *into, struct profile_stack *sum,
                         const struct profile_stack *stack);
