/* What a thread waits for in a futex call, and what is known of the code that made the call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum lock_kind {
    LOCK_NONE,  /* the call is not a futex wait */
    LOCK_FUTEX, /* of no kind that we know */
    LOCK_MUTEX,
    LOCK_RWLOCK,
    LOCK_INTERNAL, /* one of glibc's own; those of stdio have an owner */
    LOCK_JOIN,
    LOCK_CONDITION,
    LOCK_SEMAPHORE,
    LOCK_RUNTIME, /* of a language's runtime, whose reader has recognised it */
};

struct lock {
    enum lock_kind kind;
    uint64_t address;
    pid_t owner;    /* as the process sees it, or 0 if none is recorded */
    bool is_shared; /* so the owner may be in another process */
    bool is_robust; /* so its owner's exit releases it */
    bool has_timeout;
    bool is_doubtful; /* little says that it is a lock, unless its owner is a living thread */

    /* Of LOCK_RUNTIME: "monitor" and "com.shop.Ledger", or "the GIL" and NULL. */
    const char *noun, *type;
};

/** Whether waiting for it means that somebody has it, and not just that there is no work. */
static inline bool lock_is_held(const struct lock *lock)
{
    return lock->kind == LOCK_MUTEX || lock->kind == LOCK_RWLOCK || lock->kind == LOCK_INTERNAL ||
           lock->kind == LOCK_RUNTIME;
}

/** It keeps the futexes of other code from passing for glibc's locks. */
struct lock_callers {
    /* Of the innermost functions, each before a space. One that has no name is the space alone. */
    const char *names;
    bool is_in_glibc; /* false in a static program, where there is no telling */
};
