/*
 * The C library's frames in a stack. From 2.41 on, glibc makes every call that may block through
 * the same three functions, and musl always has. Those stubs say nothing about a stack: as its
 * innermost frames they would make one row of read(), poll() and all the others.
 */
#pragma once

#include "profile/profile.h"

/** Whether @name, which may be NULL, is that of a file of the C library. */
bool libc_frames_is_file(const char *name);

/** What each location of a catalog is to the C library. */
struct libc_frames {
    uint8_t *roles;
};

struct libc_frames libc_frames_of(const struct catalog *catalog);
void libc_frames_free(struct libc_frames *frames);

/** Whether the frame at @level among the @depth @locations of a stack is a stub under its caller.
 */
bool libc_frames_is_stub(const struct libc_frames *frames, const uint32_t *locations, size_t depth,
                         size_t level);

/** Whether any stack of @profile has such a frame. */
bool libc_frames_has_stubs(const struct libc_frames *frames, const struct profile *profile);

/**
 * What the program called, if the outermost of the library's frames is @name: "read" for
 * "__GI___libc_read". Where several functions jump to @name it stays as it is. Nothing is to be
 * freed.
 */
const char *libc_frames_public_name(const char *name);
