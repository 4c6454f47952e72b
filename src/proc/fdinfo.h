/* Parsers for /proc/PID/fdinfo/FD and /proc/locks. Each takes a NUL-terminated text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/vec.h"

/** O_RDONLY, O_WRONLY or O_RDWR; -1 if the text does not say. */
int fdinfo_access_mode(const char *text);

struct polled_fd {
    int fd;
    bool wants_to_write;
};

typedef VEC(struct polled_fd) polled_fd_list;

/** Append the descriptors that an epoll instance watches. */
void fdinfo_list_epoll(const char *text, polled_fd_list *fds);

enum file_lock_owner {
    FILE_LOCK_BY_FLOCK,
    FILE_LOCK_BY_PROCESS,     /* F_SETLKW */
    FILE_LOCK_BY_DESCRIPTION, /* F_OFD_SETLKW */
};

struct file_lock {
    enum file_lock_owner owner;
    bool is_exclusive;
    int64_t first, last; /* bytes */
    pid_t pid;           /* that took it, and may be long gone */
    uint64_t inode;
};

typedef VEC(struct file_lock) file_lock_list;

/** Append the locks that are held through the descriptor. */
void fdinfo_list_locks(const char *text, file_lock_list *locks);

/** The lock in /proc/locks behind which process @waiter is queued for @inode. */
bool file_locks_find_blocker(const char *text, pid_t waiter, uint64_t inode,
                             struct file_lock *lock_ret);

/** Whether @a keeps out @b, given that they have different owners. */
bool file_locks_conflict(const struct file_lock *a, const struct file_lock *b);
