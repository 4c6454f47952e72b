/* Dropping parts of a finished profile. No stack may be added afterwards. */
#pragma once

#include "profile/profile.h"

/** For each entry of these tables, whether it stays. Without the first or the last, all do. */
struct selection {
    const bool *processes, *threads, *stacks;
};

/**
 * A thread goes with its stacks and deadlocks, and the CPU time of its process becomes unknown. A
 * process stays as long as one of its threads does.
 */
void profile_keep(struct profile *profile, struct selection selection);

/** For --thread: keep just the threads that one of @filters matches, if any, and no goroutines. */
void profile_keep_threads(struct profile *profile, const char *const *filters, size_t count);
