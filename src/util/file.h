/* Whole-buffer reads and writes. On failure each sets errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/**
 * Read @fd to its end into a NUL-terminated buffer that the caller frees. Returns NULL on failure,
 * with EFBIG beyond @limit bytes. @size_ret may be NULL.
 */
char *file_read_all(int fd, size_t limit, size_t *size_ret);

/** Likewise for @path, relative to the directory @dir_fd. */
char *file_read_at(int dir_fd, const char *path, size_t limit, size_t *size_ret);

/** Read the start of @path into @buffer and terminate it. Returns the length, or -1. */
ssize_t file_read_start(int dir_fd, const char *path, char *buffer, size_t size);

/** The destination of the symbolic link @path, which the caller frees, or NULL. */
char *file_read_link(int dir_fd, const char *path);

bool file_write_all(int fd, const void *bytes, size_t size);
