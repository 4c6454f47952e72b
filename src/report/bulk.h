/*
 * Some formats spell out a name each time that a frame has it, so that one long name in a deep
 * stack makes gigabytes. They ask here first. A large output of ordinary names is never refused.
 */
#pragma once

#include "report/paths.h"

/** For the @paths of @labels. */
struct error *bulk_check_paths(const struct paths *paths, const struct labels *labels);

/** For every stack of @profile, with the file and the module of each frame. */
struct error *bulk_check_stacks(const struct profile *profile);

/** Likewise for the last stack of each thread, and those of goroutines. */
struct error *bulk_check_dump(const struct profile *profile);

/** The error for a timeline that has more than @limit of @what. */
struct error *bulk_refuse_timeline(const char *limit, const char *what);
