#include "inspect/unchecked.h"

struct blind_wait {
    const struct inspected_thread *thread;
    int64_t runs;
};

/** In these runtimes, a thread that waits for a lock looks like one that waits for work. */
static char *describe_runtime(const struct inspection *inspection)
{
    enum jit_runtime runtime = address_space_runtime(inspection->space);
    if (runtime == JIT_RUNTIME_JAVA)
        return mem_printf("Java's own locks cannot be read; jcmd %d Thread.print checks them",
                          inspection_process(inspection)->pid);
    if (runtime == JIT_RUNTIME_DOTNET)
        return mem_strdup(".NET's own locks cannot be read");
    return address_space_has_go(inspection->space) ? mem_strdup("Go's own locks cannot be read")
                                                   : NULL;
}

/** Whether @lock is held by nobody that we can name, and the wait for it does not end by itself. */
static bool is_blind(struct inspection *inspection, const struct lock *lock)
{
    if (lock->kind == LOCK_NONE || lock->kind == LOCK_CONDITION || lock->has_timeout)
        return false;
    /* CPython makes its locks of semaphores. */
    if (lock->kind == LOCK_SEMAPHORE)
        return address_space_runtime(inspection->space) == JIT_RUNTIME_PYTHON;
    enum holder_kind holder = inspection_holder(inspection, lock).kind;
    return holder == HOLDER_UNKNOWN || holder == HOLDER_ELSEWHERE;
}

/** A thread that gets to run between two looks only met a busy lock. */
static const struct inspected_thread *find_lasting_blind_wait(struct inspection *inspection)
{
    AUTO_VEC VEC(struct blind_wait) waits = {0};
    VEC_FOREACH (thread, &inspection->threads) {
        if (is_blind(inspection, &thread->lock))
            VEC_PUSH(&waits,
                     (struct blind_wait){thread, inspection_count_runs(inspection, thread)});
    }
    if (waits.count)
        inspection_await_second_look();
    VEC_FOREACH (wait, &waits) {
        struct lock now = inspection_current_lock(inspection, wait->thread);
        if (now.address == wait->thread->lock.address && is_blind(inspection, &now) &&
            inspection_count_runs(inspection, wait->thread) == wait->runs)
            return wait->thread;
    }
    return NULL;
}

char *unchecked_locks_find(struct inspection *inspection)
{
    char *runtime = describe_runtime(inspection);
    if (runtime)
        return runtime;
    const struct inspected_thread *thread = find_lasting_blind_wait(inspection);
    if (!thread)
        return NULL;
    AUTO_FREE char *waiter = inspection_name_thread(inspection, thread->tid);
    AUTO_FREE char *lock = inspection_name_lock(inspection, &thread->lock);
    return mem_printf("%s waits for %s, and who holds that cannot be read", waiter, lock);
}
