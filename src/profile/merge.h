/* Several profiles as one. */
#pragma once

#include "profile/profile.h"

/**
 * The sum of @parts, whose units the caller has checked to agree. Processes stay apart by host,
 * pid and start time, and binaries are one by build id. Time that several parts cover counts once
 * in the duration.
 */
struct profile *profile_merge(struct profile *const *parts, size_t count);

/** Add the samples and weights of @stack to @sum, which is a stack of @into. */
void merge_stack_weights(struct profile *into, struct profile_stack *sum,
                         const struct profile_stack *stack);
