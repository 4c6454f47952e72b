/* The processes that could end a wait for a file lock, a pipe, a socket or a child. */
#pragma once

#include "inspect/inspection.h"

struct parties {
    pid_list pids; /* the oldest first, but the one that waits last */
    bool is_whole; /* as far as can be known, there are no others */
};

static inline void parties_free(struct parties *parties)
{
    VEC_FREE(&parties->pids);
}

#define AUTO_PARTIES AUTO(parties_free)

/** Those that have a lock which keeps out the one that @call, a CALL_FILE_LOCK, asks for. */
struct parties parties_of_file_lock(struct inspection *inspection,
                                    const struct syscall_state *call);

/**
 * Add the holder of the lock on @fd from /proc/locks, for one whose descriptors we may not read.
 * Reading that holds up every file lock on the machine for a moment, so do it seldom.
 */
void parties_add_listed_holder(struct inspection *inspection, int fd, struct parties *parties);

/** Those that have the pipe or FIFO @fd open for @use. */
struct parties parties_of_pipe(struct inspection *inspection, int fd, enum open_file_use use);

/** Those that have the socket @inode. */
struct parties parties_of_socket(struct inspection *inspection, uint64_t inode);

/** The children that @call, a CALL_WAIT4 or CALL_WAITID, waits for; with NULL, all children. */
struct parties parties_of_children(struct inspection *inspection, const struct syscall_state *call);

/** Where the link of descriptor @fd leads, which the caller frees, or NULL. */
char *parties_read_link(struct inspection *inspection, int fd);

/** The `fdinfo` of descriptor @fd, which the caller frees. Empty if it cannot be read. */
char *parties_read_info(struct inspection *inspection, int fd);
