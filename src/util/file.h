/* Whole-buffer reads and writes. On failure each sets errno, and notes a shortage. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/** Like openat(), with O_CLOEXEC. */
int file_open(int dir_fd, const char *path, int flags);

/** Return @result, which is that of a system call, and note if it failed for a shortage. */
int file_checked(int result);

/** Read the start of the open file @fd, like file_read_start(). An @fd of -1 fails. */
ssize_t file_reread_start(int fd, char *buffer, size_t size);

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

/** Where the hole that lies before @offset in @fd begins, or else @offset. Moves the position. */
off_t file_skip_hole_backwards(int fd, off_t offset);

bool file_write_all(int fd, const void *bytes, size_t size);
