/* glibc's mutexes: the public one, and the two that it keeps for itself. */
#include "libc/futex_wait.h"

/* Part of glibc's ABI on 64-bit systems. */
struct glibc_mutex {
    uint32_t lock, count, owner, users, kind, spins;
    uint64_t robust_list[2];
};

/* _IO_lock_t. Its owner is a pthread_t. */
struct glibc_stream_lock {
    uint32_t lock, count;
    uint64_t owner;
};

enum {
    MUTEX_CONTENDED = 2,
    MUTEX_TYPE = 0x3,
    MUTEX_RECURSIVE = 0x1,
    MUTEX_ROBUST = 0x10,
    MUTEX_INHERITS = 0x20,
    MUTEX_HAS_CEILING = 0x40,
    MUTEX_SHARED = 0x80,
    MUTEX_RESERVED = 0x7fc0c,
    MUTEX_CEILING_SHIFT = 19,
};

static bool is_mutex_call(const struct futex_wait *wait, const struct glibc_mutex *mutex)
{
    if (mutex->kind & MUTEX_INHERITS)
        return wait->command == FUTEX_LOCK_PI || wait->command == FUTEX_COMMAND_LOCK_PI2;
    /* With no timeout, a bit set is the mark of a condition variable, or of Rust's own mutex. */
    if (wait->command != FUTEX_WAIT && !(wait->command == FUTEX_WAIT_BITSET && wait->has_timeout))
        return false;
    if (mutex->kind & MUTEX_ROBUST)
        return wait->expected & FUTEX_WAITERS;
    uint32_t ceiling = mutex->kind & MUTEX_HAS_CEILING ? ~0U << MUTEX_CEILING_SHIFT : 0;
    return (wait->expected & ~ceiling) == MUTEX_CONTENDED && !(mutex->kind & ~0x3ffU & ~ceiling) &&
           !mutex->robust_list[0] && !mutex->robust_list[1] &&
           (!mutex->count || ceiling || (mutex->kind & MUTEX_TYPE) == MUTEX_RECURSIVE);
}

static bool fetch(struct process *process, uint64_t address, struct glibc_mutex *mutex_ret)
{
    return address % 8 == 0 && process_read(process, address, mutex_ret, sizeof(*mutex_ret)) &&
           !(mutex_ret->kind & MUTEX_RESERVED);
}

/** The C library's internal locks wait in the same way, but have no owner and no users. */
static bool is_held(const struct glibc_mutex *mutex)
{
    return mutex->lock && mutex->users && libc_is_tid(mutex->owner);
}

static void describe(const struct glibc_mutex *mutex, uint64_t address, struct lock *lock)
{
    lock->kind = LOCK_MUTEX;
    lock->address = address;
    lock->owner = is_held(mutex) ? (pid_t)mutex->owner : 0;
    lock->is_shared = mutex->kind & MUTEX_SHARED;
    lock->is_robust = mutex->kind & MUTEX_ROBUST;
}

/**
 * Before 2.25 these count their wake-ups, and begin with an internal lock. The counters behind that
 * lock can pass for an owner and a number of users.
 */
static bool is_in_counting_lock(const struct futex_wait *wait)
{
    return futex_wait_is_in(wait, "pthread_rwlock") || futex_wait_is_in(wait, "pthread_barrier");
}

bool mutex_read(const struct futex_wait *wait, struct lock *lock)
{
    struct glibc_mutex mutex;
    bool is_named = futex_wait_is_in(wait, "pthread_mutex");
    bool may_be_mutex = futex_wait_is_nameless(wait) || futex_wait_is_in(wait, "lll_lock_wait") ||
                        futex_wait_is_in(wait, "lll_timedlock_wait");
    if (!is_named && (!may_be_mutex || is_in_counting_lock(wait)))
        return false;
    if (!fetch(wait->process, wait->address, &mutex) || !is_mutex_call(wait, &mutex) ||
        !(is_named || is_held(&mutex)))
        return false;
    describe(&mutex, wait->address, lock);
    return true;
}

bool mutex_read_requeued(const struct futex_wait *wait, uint64_t address, struct lock *lock)
{
    struct glibc_mutex mutex;
    if (!fetch(wait->process, address, &mutex) || !is_held(&mutex))
        return false;
    describe(&mutex, address, lock);
    return true;
}

static bool may_be_internal(const struct futex_wait *wait)
{
    return wait->command == FUTEX_WAIT && wait->expected == MUTEX_CONTENDED && wait->is_private &&
           !wait->has_timeout && !futex_wait_is_in(wait, "pthread_mutex") &&
           (futex_wait_is_nameless(wait) || futex_wait_is_in(wait, "lll_lock_wait"));
}

bool mutex_read_stream_lock(const struct futex_wait *wait, struct lock *lock)
{
    struct glibc_stream_lock stream;
    if (!may_be_internal(wait) || wait->address % 8 ||
        !process_read(wait->process, wait->address, &stream, sizeof(stream)) || !stream.lock ||
        stream.lock > MUTEX_CONTENDED)
        return false;
    pid_t owner = libc_tid_of(wait->process, stream.owner);
    if (!owner)
        return false;
    lock->kind = LOCK_INTERNAL;
    lock->owner = owner;
    return true;
}

bool mutex_read_internal_lock(const struct futex_wait *wait, struct lock *lock)
{
    bool is_glibcs = wait->callers.is_in_glibc || futex_wait_is_in(wait, "lll_lock_wait");
    if (!is_glibcs || !may_be_internal(wait) || futex_wait_is_in(wait, "pthread_barrier"))
        return false;
    lock->kind = LOCK_INTERNAL;
    return true;
}
