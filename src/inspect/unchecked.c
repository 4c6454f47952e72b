#include "inspect/unchecked.h"

#include "util/clock.h"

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

static void note_wait(struct unchecked_locks *locks, struct inspection *inspection,
                      const struct inspected_thread *thread)
{
    /* The count comes first: while it stays the same, so does the wait that is seen after it. */
    int64_t runs = process_count_runs(inspection_process(inspection), thread->tid);
    struct lock lock = inspection_current_lock(inspection, thread);
    if (runs < 0 || !is_blind(inspection, &lock))
        return;
    AUTO_FREE char *waiter = inspection_name_thread(inspection, thread->tid);
    AUTO_FREE char *name = inspection_name_lock(inspection, &lock);
    char *sentence = mem_printf("%s waits for %s, and who holds that cannot be read", waiter, name);
    VEC_PUSH(&locks->doubts, (struct doubt){sentence, thread->tid, runs});
}

void unchecked_locks_note(struct unchecked_locks *locks, struct inspection *inspection)
{
    char *runtime = describe_runtime(inspection);
    if (runtime) {
        VEC_PUSH(&locks->doubts, (struct doubt){.sentence = runtime});
        return;
    }
    VEC_FOREACH (thread, &inspection->threads) {
        if (is_blind(inspection, &thread->lock))
            note_wait(locks, inspection, thread);
    }
    locks->look_ns = clock_now_ns();
}

const char *unchecked_locks_confirm(const struct unchecked_locks *locks,
                                    const struct process *process)
{
    VEC_FOREACH (doubt, &locks->doubts) {
        if (!doubt->tid)
            return doubt->sentence;
        /* A thread that gets to run between two looks only met a busy lock. */
        inspection_await_second_look(locks->look_ns);
        if (process_count_runs(process, doubt->tid) == doubt->runs)
            return doubt->sentence;
    }
    return NULL;
}

void unchecked_locks_free(struct unchecked_locks *locks)
{
    VEC_FOREACH (doubt, &locks->doubts)
        free(doubt->sentence);
    VEC_FREE(&locks->doubts);
}
