/*
 * Reading profiles from files, which are untrusted.
 *
 * store/ has a reader and a writer for pprof and for folded stacks. A pprof file of ours also holds
 * the whole profile in records of our own (saved.h). formats.h lists all that -o can write.
 */
#pragma once

#include "store/input.h"

/** Read pprof or folded stacks, gzipped or not, told apart by content. Errors give the place. */
struct error *profile_read(const void *bytes, size_t size, struct loaded_profile *loaded_ret);
