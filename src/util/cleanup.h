/* Scope-bound ownership: a variable marked AUTO_* is released when it goes out of scope. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(cleanup_free)
#define AUTO_CLOSE AUTO(cleanup_close)

/** Define `release##p` for use with AUTO(), from a function that releases a non-null @type. */
#define DEFINE_CLEANUP(type, release)                                                              \
    static inline void release##p(__typeof__(type) *owner)                                         \
    {                                                                                              \
        if (*owner)                                                                                \
            release(*owner);                                                                       \
    }

/** Move a pointer out of an AUTO variable. */
#define TAKE(owner)                                                                                \
    ({                                                                                             \
        __typeof__(owner) taken_ = (owner);                                                        \
        (owner) = NULL;                                                                            \
        taken_;                                                                                    \
    })

static inline void cleanup_free(void *owner)
{
    free(*(void **)owner);
}

/** Close *@fd unless it is -1, and set it to -1. Keeps errno. */
static inline void cleanup_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/** Move a descriptor out of an AUTO_CLOSE variable. */
static inline int take_fd(int *owner)
{
    int fd = *owner;
    *owner = -1;
    return fd;
}

DEFINE_CLEANUP(DIR *, closedir)
