/* The chosen processes that ended while they were being recorded. */
#pragma once

#include "profile/profile.h"

/**
 * How far into @profile @process was found gone; unknown if it was not, or if that is no news: for
 * a descendant, a command that was run to be recorded, or the process whose exit is the trigger.
 */
int64_t exits_offset_ns(const struct profile *profile, const struct profile_process *process);

/** "shop (pid 7) ended 3.02s into the recording, at ...", not yet printable. Free it. */
char *exits_sentence(const struct profile *profile, const struct profile_process *process);
