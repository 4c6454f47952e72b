/* What the readers of all formats share: their result, and the limits on a file. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

#define READ_MAX_BYTES GIB        /* of a file, and again after decompression */
#define READ_MAX_DEPTH 1000000    /* frames in one stack, with the inlined ones */
#define READ_MAX_FRAMES 100000000 /* in all stacks together */
#define READ_MAX_ENTRIES 10000000 /* stacks, locations, functions or strings */
#define READ_MAX_THREADS 1000000  /* and processes */
#define READ_MAX_NAME_BYTES MIB   /* in another tool's file */
#define READ_MAX_TIME_NS (INT64_MAX / 2)

/** A profile from a file, and the unit of its weights. Profiles of one unit can be added up. */
struct loaded_profile {
    struct profile *profile;
    const char *unit; /* interned in the profile */
};

/** Fail if @count of @what is beyond @limit. */
struct error *read_check_limit(size_t count, size_t limit, const char *what);

/** Fail if a name of @length bytes is beyond the limit. */
struct error *read_check_name(size_t length);

/** Check the depth of a stack of @locations, then add its frames to *@frames and check that. */
struct error *read_check_stack(const struct profile *profile, const uint32_t *locations,
                               size_t depth, size_t *frames);
