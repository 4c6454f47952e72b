/*
 * glibc's read-write lock, which 2.25 wrote anew. Both layouts have their two futexes in the second
 * word. The third tells them apart: the old one counts its waiters there, and the new one has
 * zeros.
 */
#include <stddef.h>

#include "libc/futex_wait.h"

struct glibc_rwlock {
    union {
        struct {
            uint32_t readers, writers, phase_futex, writers_futex;
            uint64_t padding;
        } new;
        struct {
            uint32_t lock, readers, wakeups[2], queued[2]; /* of readers, and of writers */
        } old;
    };
    uint32_t writer, shared;
    uint64_t elision, more_padding;
    uint32_t flags, end_padding;
};

enum {
    NEW_WRITE_PHASE = 0x1,
    NEW_WRITE_LOCKED = 0x2,
    NEW_FUTEX_IN_USE = 0x2,
    OLD_LOCK_CONTENDED = 2,
    MAX_FLAGS = 2,
};

enum reading {
    NO_RWLOCK,
    NOT_WRITE_HELD,
    WRITE_HELD,
};

static enum reading read_new(const struct futex_wait *wait, const struct glibc_rwlock *rwlock)
{
    if ((wait->expected | 1) != (NEW_FUTEX_IN_USE | 1) || rwlock->shared > 1 ||
        (rwlock->new.phase_futex | rwlock->new.writers_futex) > (NEW_FUTEX_IN_USE | 1))
        return NO_RWLOCK;
    bool is_write_held = rwlock->new.readers &NEW_WRITE_PHASE &&
                         rwlock->new.readers &NEW_WRITE_LOCKED && rwlock->new.phase_futex & 1 &&
                         rwlock->new.writers_futex & 1;
    return is_write_held ? WRITE_HELD : NOT_WRITE_HELD;
}

static enum reading read_old(const struct futex_wait *wait, const struct glibc_rwlock *rwlock)
{
    size_t side = wait->address % 8 / sizeof(uint32_t);
    /* The count of wake-ups only rises, and cannot get far while a thread sleeps through it. */
    if (rwlock->old.lock > OLD_LOCK_CONTENDED || !rwlock->old.queued[side] ||
        (rwlock->old.queued[0] | rwlock->old.queued[1]) > LIBC_MAX_TID ||
        rwlock->old.wakeups[side] - wait->expected > LIBC_MAX_TID ||
        rwlock->shared != (wait->is_private ? 0 : FUTEX_PRIVATE_FLAG) ||
        (wait->command != FUTEX_WAIT && !wait->has_timeout))
        return NO_RWLOCK;
    return rwlock->old.readers ? NOT_WRITE_HELD : WRITE_HELD;
}

bool rwlock_read(const struct futex_wait *wait, struct lock *lock)
{
    uint64_t address =
        (wait->address & ~UINT64_C(7)) - offsetof(struct glibc_rwlock, new.phase_futex);
    bool is_named = futex_wait_is_in(wait, "pthread_rwlock");
    struct glibc_rwlock rwlock;
    if (!(is_named || futex_wait_is_nameless(wait)) ||
        !process_read(wait->process, address, &rwlock, sizeof(rwlock)) || rwlock.more_padding ||
        rwlock.flags > MAX_FLAGS)
        return false;
    enum reading reading = rwlock.new.padding ? read_old(wait, &rwlock) : read_new(wait, &rwlock);
    bool has_writer = reading == WRITE_HELD && libc_is_tid(rwlock.writer);
    if (reading == NO_RWLOCK || !(has_writer || is_named))
        return false;
    /* An old barrier reads as an old lock, with its flag for a private futex as the writer. */
    bool is_doubtful = rwlock.new.padding && !is_named;
    if (is_doubtful && rwlock.writer == FUTEX_PRIVATE_FLAG)
        return false;
    lock->is_doubtful = is_doubtful;
    lock->kind = LOCK_RWLOCK;
    lock->address = address;
    lock->owner = has_writer ? (pid_t)rwlock.writer : 0;
    lock->is_shared = rwlock.shared;
    return true;
}
