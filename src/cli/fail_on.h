/* --fail-on: conditions on a profile that decide the exit status. */
#pragma once

#include "cli/options.h"

#define STATUS_CONDITION_HELD 7

/**
 * Judge @profile and say what was found. @status is that of the work so far; unless it is a
 * failure, 7 replaces it if a condition holds, and otherwise 8 if one cannot be judged.
 */
int fail_on_status(const struct options *options, const struct profile *profile, int status);
