#include "libc/locks.h"

#include "arch/syscalls.h"
#include "libc/futex_wait.h"
#include "util/text.h"

/* From 2.43 on, what a joiner waits to see changed. Before, that was the thread's id. */
enum {
    THREAD_IS_EXITING = 1,
    THREAD_IS_JOINABLE = 2,
};

/** A thread is joined by waiting for the kernel to clear a word in its block. */
static bool read_join(const struct futex_wait *wait, struct lock *lock)
{
    if (wait->is_private || !libc_is_tid(wait->expected))
        return false;
    struct memory_reader memory = libc_memory(wait->process);
    pid_t tid =
        libc_tid_of(wait->process, arch_thread_blocks.handle_by_join_word(&memory, wait->address));
    if (!tid || (wait->expected != (uint32_t)tid && wait->expected != THREAD_IS_JOINABLE &&
                 wait->expected != THREAD_IS_EXITING))
        return false;
    lock->kind = LOCK_JOIN;
    lock->owner = tid;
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
        .is_by_wall_clock = call->arguments[1] & FUTEX_CLOCK_REALTIME,
    };
    return name && strcmp(name, "futex") == 0 &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
            command == FUTEX_COMMAND_LOCK_PI2);
}

bool lock_is_awaited(const struct syscall_state *call)
{
    struct futex_wait wait;
    return decode_wait(call, &wait);
}

bool lock_is_glibc_file(const char *path)
{
    static const char *const names[] = {"libc.so.6", "libc-2.", "libpthread.so.0", "libpthread-2.",
                                        NULL};
    return path && text_starts_with_any(text_base_name(path), names);
}

struct lock lock_identify(struct process *process, const struct syscall_state *call,
                          struct lock_callers callers)
{
    /*
     * Those with the surest marks come first: half of a stream's owner can pass for a mutex's, and
     * a thread that was woken from a condition variable then waits for its mutex.
     */
    static bool (*const readers[])(const struct futex_wait *, struct lock *) = {
        mutex_read_stream_lock,   mutex_read,  read_join,
        condition_read,           rwlock_read, semaphore_read,
        mutex_read_internal_lock,
    };
    struct futex_wait wait;
    if (!decode_wait(call, &wait))
        return (struct lock){.kind = LOCK_NONE};
    wait.process = process;
    wait.callers = callers;
    struct lock lock = {LOCK_FUTEX, wait.address, .has_timeout = wait.has_timeout};
    for (size_t i = 0; i < ARRAY_SIZE(readers) && !readers[i](&wait, &lock);)
        i++;
    return lock;
}
