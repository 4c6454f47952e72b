/* One thread's wait on a futex, as the readers of glibc's locks get it from locks.c. */
#pragma once

#include <linux/futex.h>

#include "libc/lock.h"
#include "libc/thread.h"

#define FUTEX_COMMAND_LOCK_PI2 13 /* newer than the oldest kernel headers that we build with */

struct futex_wait {
    struct process *process;
    uint64_t address;
    uint32_t command, expected;
    bool is_private, has_timeout;
    bool is_by_wall_clock;
    struct lock_callers callers;
};

/** Whether the name of one of its innermost functions contains @part. */
static inline bool futex_wait_is_in(const struct futex_wait *wait, const char *part)
{
    return strstr(wait->callers.names, part);
}

/** Whether the function that made the call has no name, so that only memory tells the lock. */
static inline bool futex_wait_is_nameless(const struct futex_wait *wait)
{
    return !*wait->callers.names || *wait->callers.names == ' ';
}

/* Each of these fills in @lock if the wait is for its kind, and otherwise leaves it alone. */

/** A pthread_mutex_t of any type. */
bool mutex_read(const struct futex_wait *wait, struct lock *lock);

/** The same for a thread that the kernel has moved from another futex to the mutex at @address. */
bool mutex_read_requeued(const struct futex_wait *wait, uint64_t address, struct lock *lock);

/** The recursive lock that glibc uses for itself, as in every stream of stdio. */
bool mutex_read_stream_lock(const struct futex_wait *wait, struct lock *lock);

/** The plain lock that glibc uses for itself, as in malloc. Try it after all the others. */
bool mutex_read_internal_lock(const struct futex_wait *wait, struct lock *lock);

bool rwlock_read(const struct futex_wait *wait, struct lock *lock);
bool condition_read(const struct futex_wait *wait, struct lock *lock);
bool semaphore_read(const struct futex_wait *wait, struct lock *lock);
