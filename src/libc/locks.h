/* Recognises glibc's locks behind a futex call, and reads who holds them. */
#pragma once

#include "arch/registers.h"
#include "proc/process.h"

enum lock_kind {
    LOCK_NONE,  /* the call is not a futex wait */
    LOCK_FUTEX, /* of no kind that we know */
    LOCK_MUTEX,
    LOCK_RWLOCK,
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

    /* Of LOCK_RUNTIME: "monitor" and "com.shop.Ledger", or "the GIL" and NULL. */
    const char *noun, *type;
};

/** Whether waiting for it means that somebody has it, and not just that there is no work. */
static inline bool lock_is_held(const struct lock *lock)
{
    return lock->kind == LOCK_MUTEX || lock->kind == LOCK_RWLOCK || lock->kind == LOCK_RUNTIME;
}

/** Whether @call waits on a futex. */
bool lock_is_awaited(const struct syscall_state *call);

/**
 * What a thread in @call waits for. @callers has the names of its innermost functions, which keep
 * another library's futex from being taken for one of these. If the very innermost has no name,
 * the text starts with a space or is empty.
 */
struct lock lock_identify(struct process *process, const struct syscall_state *call,
                          const char *callers);
