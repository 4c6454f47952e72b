/* glibc's semaphore. sem_wait() jumps to a private function, which a stripped library cannot name.
 */
#include "libc/futex_wait.h"

/* Since 2.21, and in Red Hat's 2.17. Before that, sem_wait() made the call itself. */
struct glibc_semaphore {
    uint32_t value, waiters, shared;
};

static bool looks_like_semaphore(const struct futex_wait *wait)
{
    /* Asking for the wall clock even without a timeout is a habit of glibc's alone. */
    bool is_glibcs =
        wait->callers.is_in_glibc || (wait->command == FUTEX_WAIT_BITSET && wait->is_by_wall_clock);
    struct glibc_semaphore semaphore;
    return is_glibcs && futex_wait_is_nameless(wait) && !wait->expected && wait->address % 8 == 0 &&
           process_read(wait->process, wait->address, &semaphore, sizeof(semaphore)) &&
           semaphore.waiters && semaphore.waiters <= LIBC_MAX_TID &&
           semaphore.shared == (wait->is_private ? 0 : FUTEX_PRIVATE_FLAG);
}

bool semaphore_read(const struct futex_wait *wait, struct lock *lock)
{
    if (!futex_wait_is_in(wait, "sem_wait") && !futex_wait_is_in(wait, "sem_timedwait") &&
        !looks_like_semaphore(wait))
        return false;
    lock->kind = LOCK_SEMAPHORE;
    return true;
}
