/* Which module is the program. Other tools take a pprof file's first mapping for it. */
#pragma once

#include "profile/profile.h"

/**
 * The module of the first process's program, or PROFILE_NONE if no stack shows it. Profiles do not
 * record this, so it goes by the names of the files and by where stacks begin.
 */
uint32_t program_module_of(const struct profile *profile);
