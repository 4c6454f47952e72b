/* Naming the frames of a saved profile, with no live process. */
#pragma once

#include "modules/debug_files.h"
#include "profile/profile.h"

/**
 * Name the locations of @profile that lack a function or lines. A module is matched by its build id
 * alone, at its own path, in the system's debug directory and by @search. Warnings that no longer
 * hold are removed.
 */
void symbolize_profile(struct profile *profile, const struct debug_search *search);
