/*
 * One output file. A regular file is written under another name and renamed, so it appears whole
 * or not at all, and a hard link in its place is replaced and not written through. Devices, pipes
 * and inherited descriptors are written in place. What another user has planted is refused.
 */
#pragma once

#include <stdio.h>

#include "util/error.h"
#include "util/path_walk.h"

/** In the order in which they are written: a device may block. */
enum output_kind {
    OUTPUT_REGULAR, /* also one that does not exist yet, or that cannot be written */
    OUTPUT_PIPE,    /* for delivery.h to write */
    OUTPUT_PLANTED,
    OUTPUT_DEVICE,
    OUTPUT_KINDS,
};

struct output_file {
    FILE *stream;
    struct path_walk place;
    char *temporary; /* its name in that directory; NULL when written in place */
};

/** Whether @path could be written now. Leaves nothing behind, and does not wait for a reader. */
struct error *output_file_check(const char *path);

/** What @path is at this moment. */
enum output_kind output_file_kind(const char *path);

/** Whether @path exists and is the file behind @fd. */
bool output_file_is(const char *path, int fd);

/** Errors do not name @path. Call output_file_close() either way. */
struct error *output_file_open(const char *path, struct output_file *file_ret);

/** Open the pipe @path so that no write waits. Stores -1 if it has no reader yet. */
struct error *output_file_open_pipe(const char *path, int *fd_ret);

/** Create a file in $TMPDIR, that only the user can read, and store its path, which ends so. */
struct error *output_file_create_spare(const char *extension, char **path_ret, int *fd_ret);

/** Put what was written in its place. */
struct error *output_file_commit(struct output_file *file);

/** Release @file, and remove what was not committed. */
void output_file_close(struct output_file *file);

/** Flush @stream. A reader that has gone, as `head` does, is no failure. */
struct error *output_flush(FILE *stream);
