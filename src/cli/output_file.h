/*
 * One output file. A regular file is written under another name and renamed, so it appears whole
 * or not at all. Devices, pipes and inherited descriptors are written in place.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "util/error.h"

struct output_file {
    FILE *stream;
    char *destination, *temporary; /* both NULL when written in place */
};

/** Whether @path could be written now. Leaves nothing behind, and does not wait for a reader. */
struct error *output_file_check(const char *path);

/** Whether @path exists and is the file behind @fd. */
bool output_file_is(const char *path, int fd);

/** Errors do not name @path. Call output_file_close() either way. */
struct error *output_file_open(const char *path, struct output_file *file_ret);

/** Put what was written in its place. */
struct error *output_file_commit(struct output_file *file);

/** Release @file, and remove what was not committed. */
void output_file_close(struct output_file *file);

/** Flush @stream. A reader that has gone, as `head` does, is no failure. */
struct error *output_flush(FILE *stream);
