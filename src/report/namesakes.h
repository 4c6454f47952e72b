/*
 * Keeps apart functions of one name in different files, which Python and JavaScript have many of,
 * by as much of the file's path as it takes: `get (cache/base.py)` and `get (db/base.py)`.
 */
#pragma once

#include "profile/catalog.h"

/** A zeroed one knows of none. */
struct namesakes {
    struct int_map depths; /* how many parts of the path, by function and the file's base name */
};

/** Find those within @catalog. To label two profiles alike, add both. */
void namesakes_add(struct namesakes *namesakes, const struct catalog *catalog);

/** The end of the file of @frame that its label needs, or NULL if its name will do. */
const char *namesakes_file(const struct namesakes *namesakes, const struct profile_frame *frame);

/** Whether it is one such as `<lambda>` or `(anonymous)`, which says nothing without its place. */
static inline bool namesakes_is_nameless(const struct profile_frame *frame)
{
    return frame->function[0] == '<' || frame->function[0] == '(';
}

static inline void namesakes_free(struct namesakes *namesakes)
{
    int_map_free(&namesakes->depths);
}
