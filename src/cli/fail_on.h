/* --fail-on: conditions on a profile that decide the exit status. */
#pragma once

#include "cli/options.h"

/** Fails with ERROR_USAGE unless every condition is well formed. Call it before any work. */
struct error *fail_on_check(const struct options *options);

/**
 * Judge @profile and say what was found. @status is that of the work so far; unless it is a
 * failure, 7 replaces it if a condition holds, and otherwise 8 if one cannot be judged.
 */
int fail_on_status(const struct options *options, const struct profile *profile, int status);
