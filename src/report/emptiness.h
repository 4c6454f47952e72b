/* Why a profile has no stacks of some weight, and what to do about it. */
#pragma once

#include "report/measure.h"
#include "util/error.h"

/** An ERROR_EMPTY that says what helps, if no stack has any weight. */
struct error *emptiness_check(enum measure measure, const struct profile *profile);

/** Whether @profile lacks weight because nothing happened, and not because it went unmeasured. */
bool emptiness_is_idleness(enum measure measure, const struct profile *profile);

/** Why the stacks of @process were not weighed by @measure, one of bytes; or NULL. Free it. */
char *emptiness_of_sites(const struct profile_process *process, enum measure measure);
