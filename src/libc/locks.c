#include "libc/locks.h"

#include <linux/futex.h>
#include <stddef.h>

#include "arch/syscalls.h"
#include "arch/thread.h"

#define MAX_TID (4 << 20)
#define LOCK_PI2 13             /* newer than the oldest kernel headers that we build with */
#define THREAD_BLOCK_BYTES 1024 /* glibc has the thread's id within this */

/* These two layouts are part of glibc's ABI on 64-bit systems, the second one since 2.25. */
struct glibc_mutex {
    uint32_t lock, count, owner, users, kind, spins;
    uint64_t robust_list[2];
};

struct glibc_rwlock {
    uint32_t readers, writers, phase_futex, writers_futex;
    uint64_t padding;
    uint32_t writer, shared;
    uint64_t elision, more_padding;
    uint32_t flags, end_padding;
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

    RWLOCK_WRITE_PHASE = 0x1,
    RWLOCK_WRITE_LOCKED = 0x2,
    RWLOCK_FUTEX_IN_USE = 0x2,
    RWLOCK_MAX_FLAGS = 2,
};

struct futex_wait {
    uint64_t address;
    uint32_t command, expected;
    bool is_private, has_timeout;
};

static bool is_tid(uint32_t number)
{
    return number > 0 && number <= MAX_TID;
}

static bool may_be_in(const char *callers, const char *function)
{
    return !*callers || *callers == ' ' || strstr(callers, function);
}

static bool is_mutex_call(const struct futex_wait *wait, const struct glibc_mutex *mutex)
{
    if (mutex->kind & MUTEX_INHERITS)
        return wait->command == FUTEX_LOCK_PI || wait->command == LOCK_PI2;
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

static bool read_mutex(struct process *process, const struct futex_wait *wait, const char *callers,
                       struct lock *lock)
{
    struct glibc_mutex mutex;
    bool is_named = strstr(callers, "pthread_mutex");
    if (!(is_named || may_be_in(callers, "lll_lock_wait")) || wait->address % 8 ||
        !process_read(process, wait->address, &mutex, sizeof(mutex)) ||
        mutex.kind & MUTEX_RESERVED || !is_mutex_call(wait, &mutex))
        return false;
    /* The C library's internal locks wait in the same way, but have no owner and no users. */
    bool is_held = mutex.lock && mutex.users && is_tid(mutex.owner);
    if (!is_held && !is_named)
        return false;
    lock->kind = LOCK_MUTEX;
    lock->owner = is_held ? (pid_t)mutex.owner : 0;
    lock->is_shared = mutex.kind & MUTEX_SHARED;
    lock->is_robust = mutex.kind & MUTEX_ROBUST;
    return true;
}

static bool read_rwlock(struct process *process, const struct futex_wait *wait, const char *callers,
                        struct lock *lock)
{
    /* The lock is aligned to 8 bytes, and its two futexes share one such word. */
    uint64_t address = (wait->address & ~UINT64_C(7)) - offsetof(struct glibc_rwlock, phase_futex);
    struct glibc_rwlock rwlock;
    if (!may_be_in(callers, "pthread_rwlock") ||
        (wait->expected | 1) != (RWLOCK_FUTEX_IN_USE | 1) ||
        !process_read(process, address, &rwlock, sizeof(rwlock)) || rwlock.padding ||
        rwlock.more_padding || rwlock.shared > 1 || rwlock.flags > RWLOCK_MAX_FLAGS ||
        (rwlock.phase_futex | rwlock.writers_futex) > (RWLOCK_FUTEX_IN_USE | 1))
        return false;
    bool is_write_held = rwlock.readers & RWLOCK_WRITE_PHASE &&
                         rwlock.readers & RWLOCK_WRITE_LOCKED && rwlock.phase_futex & 1 &&
                         rwlock.writers_futex & 1 && is_tid(rwlock.writer);
    if (!is_write_held && !strstr(callers, "pthread_rwlock"))
        return false;
    lock->kind = LOCK_RWLOCK;
    lock->address = address;
    lock->owner = is_write_held ? (pid_t)rwlock.writer : 0;
    lock->is_shared = rwlock.shared;
    return true;
}

/** A thread is joined by waiting for the kernel to clear the id in its thread block. */
static bool read_join(struct process *process, const struct futex_wait *wait, struct lock *lock)
{
    struct {
        unsigned char block[THREAD_BLOCK_BYTES];
        uint32_t tid;
    } memory;
    uint64_t start = wait->address - sizeof(memory.block);
    if (wait->is_private || !is_tid(wait->expected) || wait->address % 8 ||
        !process_read(process, start, &memory, sizeof(memory)) || memory.tid != wait->expected ||
        !arch_thread.find_thread_pointer(memory.block, sizeof(memory.block), start))
        return false;
    lock->kind = LOCK_JOIN;
    lock->owner = (pid_t)memory.tid;
    return true;
}

static bool decode_wait(const struct syscall_state *call, struct futex_wait *wait_ret)
{
    const char *name = syscall_name(call->number);
    uint32_t command = call->arguments[1] & FUTEX_CMD_MASK;
    *wait_ret = (struct futex_wait){
        .address = call->arguments[0],
        .command = command,
        .expected = call->arguments[2],
        .is_private = call->arguments[1] & FUTEX_PRIVATE_FLAG,
        .has_timeout = call->arguments[3] != 0,
    };
    return name && strcmp(name, "futex") == 0 &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
            command == LOCK_PI2);
}

bool lock_is_awaited(const struct syscall_state *call)
{
    struct futex_wait wait;
    return decode_wait(call, &wait);
}

struct lock lock_identify(struct process *process, const struct syscall_state *call,
                          const char *callers)
{
    struct futex_wait wait;
    if (!decode_wait(call, &wait))
        return (struct lock){.kind = LOCK_NONE};
    struct lock lock = {LOCK_FUTEX, wait.address, .has_timeout = wait.has_timeout};
    /* A thread that was woken from a condition variable then waits for its mutex. */
    if (read_mutex(process, &wait, callers, &lock))
        return lock;
    if (strstr(callers, "pthread_cond_"))
        lock.kind = LOCK_CONDITION;
    else if (strstr(callers, "sem_wait") || strstr(callers, "sem_timedwait"))
        lock.kind = LOCK_SEMAPHORE;
    else if (!read_join(process, &wait, &lock))
        read_rwlock(process, &wait, callers, &lock);
    return lock;
}
