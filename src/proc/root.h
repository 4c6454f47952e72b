/* Opening files by paths that an untrusted process chose, in its root or in ours. */
#pragma once

#include "proc/process.h"

/** A process's view of the file system. It outlasts the process, while descriptors are to spare. */
struct root {
    struct process *process;
    int fd;       /* a spare, or -1 */
    char *prefix; /* under chroot: what /proc shows before the process's own paths; else NULL */
    bool is_ours; /* the same directory in the same mount namespace as the tool's */
    uid_t user;   /* as whom the process opens files, or -1 */
};

/** @process is borrowed, and @root_ret must stay at its address. */
void root_open(struct process *process, struct root *root_ret);
void root_close(struct root *root);

/** An O_PATH descriptor for the root directory, which the caller closes, or -1. */
int root_open_directory(const struct root *root);

/** @path, as /proc shows it, as the process itself would spell it. */
const char *root_inner_path(const struct root *root, const char *path);

/**
 * An O_PATH descriptor for @path, or -1. Neither a link nor ".." leads out of the directory
 * @root_fd. With AT_FDCWD it is an ordinary path of ours.
 */
int root_resolve(int root_fd, const char *path);

/** Open such a path for reading, if it is a regular file: never a FIFO, a device or one in /proc.
 */
int root_open_file(int root_fd, const char *path);

/** Likewise for the O_PATH descriptor @path_fd, which is closed. Accepts -1. */
int root_reopen_file(int path_fd);
