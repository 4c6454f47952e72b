/* --thread, applied to a finished profile. */
#pragma once

#include "profile/profile.h"

/**
 * Drop the threads that none of @filters matches, with their stacks and deadlocks. The CPU time of
 * a process that loses threads becomes unknown. No stack may be added afterwards.
 */
void profile_keep_threads(struct profile *profile, const char *const *filters, size_t count);
