/*
 * Gives a runtime's frames their locations. These go by name and line, never by address, since an
 * address may belong to other code a moment later. Each stays valid for the whole recording.
 */
#pragma once

#include "profile/catalog.h"

struct frame_names {
    struct catalog *catalog;
    enum language language;
};

/**
 * The location of one frame with @count calls, the innermost inlined one first. Their strings are
 * copied, and `inlined` is set for all but the last. A line that is not known is PROFILE_UNKNOWN.
 * @module is from frame_names_module(), or PROFILE_NONE.
 */
uint32_t frame_names_add(const struct frame_names *names, uint32_t module,
                         const struct profile_frame *calls, size_t count);

/** For a language whose code comes in binaries of its own. It searches, so keep the result. */
uint32_t frame_names_module(const struct frame_names *names, const char *path);

/** Stands where there were calls in that language, but there is no telling which. */
uint32_t frame_names_unknown(const struct frame_names *names);

/** Code that the runtime has made for itself, such as a stub. Only --native shows it. */
uint32_t frame_names_machinery(const struct frame_names *names, const char *function);
