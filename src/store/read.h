/*
 * Reading profiles from files, which are untrusted.
 *
 * store/ has a reader and a writer for pprof and for folded stacks, and a reader for the output of
 * `perf script`. A pprof file of ours also holds the whole profile in records of our own (saved.h).
 * input.h and expansion.h have the limits on a file, and formats.h lists all that -o can write.
 */
#pragma once

#include "store/input.h"

/**
 * Read a file in any of these formats, gzipped or not, told apart by content. Errors give the
 * place.
 * @event chooses one of perf's, and may be NULL.
 */
struct error *profile_read_event(const void *bytes, size_t size, const char *event,
                                 struct loaded_profile *loaded_ret);

static inline struct error *profile_read(const void *bytes, size_t size,
                                         struct loaded_profile *loaded_ret)
{
    return profile_read_event(bytes, size, NULL, loaded_ret);
}
