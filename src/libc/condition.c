/* glibc's condition variable, in the layouts that it has had. */
#include <stddef.h>

#include "libc/futex_wait.h"

/* Before 2.25. The futex counts both the waits and the wake-ups. */
struct counting_condition {
    uint32_t lock, futex;
    uint64_t waits, wakeups, woken, mutex;
    uint32_t waiters, broadcasts;
};

/*
 * Since then, waiters are in one of two groups, each with a futex. This is what lies before those
 * two. 2.41 dropped the groups' counts of references, so its sequence numbers are a word nearer.
 */
struct grouped_condition {
    union {
        struct {
            uint64_t next_waiter, first_waiter; /* each times two */
            uint32_t references[2];             /* likewise */
        } counted;
        struct {
            uint64_t outside;
            uint64_t next_waiter, first_waiter; /* only the former is times two */
        } uncounted;
    };
    uint32_t sizes[2], first_size, waiters;
};

enum {
    LOCK_CONTENDED = 2,
    WAITERS_SHARED = 0x1,
    WAITERS_SHIFT = 3,
    MAX_GROUPS_SIZE = 1 << 30,
};

static bool read_counting(const struct futex_wait *wait, struct counting_condition *condition_ret)
{
    uint64_t address = wait->address - offsetof(struct counting_condition, futex);
    return address % 8 == 0 && (wait->command == FUTEX_WAIT || wait->has_timeout) &&
           process_read(wait->process, address, condition_ret, sizeof(*condition_ret)) &&
           condition_ret->lock <= LOCK_CONTENDED && condition_ret->mutex &&
           condition_ret->waiters && condition_ret->waits &&
           condition_ret->waits >= condition_ret->wakeups &&
           condition_ret->wakeups >= condition_ret->woken &&
           condition_ret->futex == (uint32_t)(condition_ret->waits + condition_ret->wakeups);
}

static bool spans_waiters(uint64_t first, uint64_t next)
{
    return next > first && next - first <= MAX_GROUPS_SIZE;
}

static bool looks_grouped(const struct futex_wait *wait)
{
    struct grouped_condition condition;
    uint64_t address = (wait->address & ~UINT64_C(7)) - sizeof(condition);
    if (!process_read(wait->process, address, &condition, sizeof(condition)))
        return false;
    uint32_t waiters = condition.waiters >> WAITERS_SHIFT;
    if (!waiters || waiters > LIBC_MAX_TID ||
        !(condition.waiters & WAITERS_SHARED) != wait->is_private)
        return false;
    uint32_t references = condition.counted.references[wait->address % 8 / sizeof(uint32_t)] / 2;
    if (references && references <= waiters && !wait->expected &&
        spans_waiters(condition.counted.first_waiter / 2, condition.counted.next_waiter / 2))
        return true;
    return wait->command == FUTEX_WAIT_BITSET && (wait->is_by_wall_clock || wait->has_timeout) &&
           spans_waiters(condition.uncounted.first_waiter, condition.uncounted.next_waiter / 2);
}

bool condition_read(const struct futex_wait *wait, struct lock *lock)
{
    bool is_named = futex_wait_is_in(wait, "pthread_cond_");
    /* Its functions are exported and stay on the stack, so only a static program can lose them. */
    if (!is_named && (!futex_wait_is_nameless(wait) || wait->callers.is_in_glibc))
        return false;
    struct counting_condition old;
    bool is_old = read_counting(wait, &old);
    /* A broadcast had the kernel move the waiters to the mutex, which their call does not show. */
    if (is_old && old.waits == old.wakeups && mutex_read_requeued(wait, old.mutex, lock))
        return true;
    if (!is_named && !is_old && !looks_grouped(wait))
        return false;
    lock->kind = LOCK_CONDITION;
    return true;
}
