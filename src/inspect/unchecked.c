#include "inspect/unchecked.h"

#include "inspect/subjects.h"
#include "runtime/table.h"
#include "util/clock.h"

static const struct finding *find_hidden_locks(const struct inspection *inspection,
                                               const struct runtime_list *runtimes)
{
    pid_t pid = inspection_process(inspection)->pid;
    RUNTIME_FOREACH (runtime, runtimes) {
        const struct runtime_locks *locks = &runtime->locks;
        if (!locks->are_hidden)
            continue;
        AUTO_FREE char *command = locks->check_command ? locks->check_command(pid) : NULL;
        return finding_pool_add(
            inspection_pool(inspection),
            &(struct finding){FINDING_HIDDEN_LOCKS, pid, runtime->name, .fix = command});
    }
    return NULL;
}

/** Whether @lock is held by nobody that we can name, and the wait for it does not end by itself. */
static bool is_blind(const struct unchecked_locks *locks, struct inspection *inspection,
                     const struct lock *lock)
{
    if (lock->kind == LOCK_NONE || lock->kind == LOCK_CONDITION || lock->has_timeout)
        return false;
    if (lock->kind == LOCK_SEMAPHORE)
        return locks->semaphores_are_locks;
    enum holder_kind holder = inspection_holder(inspection, lock).kind;
    return holder == HOLDER_UNKNOWN || holder == HOLDER_ELSEWHERE;
}

static void note_wait(struct unchecked_locks *locks, struct inspection *inspection,
                      const struct inspection_thread *thread)
{
    /* The count comes first: while it stays the same, so does the wait that is seen after it. */
    int64_t runs = process_count_runs(inspection_process(inspection), thread->tid);
    struct lock lock = inspection_current_lock(inspection, thread);
    if (runs >= 0 && is_blind(locks, inspection, &lock))
        VEC_PUSH(&locks->doubts, (struct doubt){thread->tid, lock, runs});
}

void unchecked_locks_note(struct unchecked_locks *locks, struct inspection *inspection)
{
    struct runtime_list runtimes = runtimes_in_space(inspection->space);
    RUNTIME_FOREACH (runtime, &runtimes)
        locks->semaphores_are_locks |= runtime->locks.are_semaphores;
    locks->hidden = find_hidden_locks(inspection, &runtimes);
    if (locks->hidden)
        return;
    VEC_FOREACH (thread, &inspection->threads) {
        if (is_blind(locks, inspection, &thread->lock))
            note_wait(locks, inspection, thread);
    }
    locks->reading_ns = clock_now_ns();
}

static const struct finding *describe_doubt(const struct doubt *doubt, struct finding_pool *pool,
                                            struct address_space *space)
{
    const struct process *process = address_space_process(space);
    const struct finding links[] = {
        {FINDING_UNKNOWN_HOLDER, .pid = process->pid},
        subject_of_thread(pool, FINDING_THREAD, process, doubt->tid),
        subject_of_lock(pool, space, &doubt->lock),
    };
    return finding_pool_add_chain(pool, links, ARRAY_SIZE(links));
}

const struct finding *unchecked_locks_confirm(const struct unchecked_locks *locks,
                                              struct finding_pool *pool,
                                              struct address_space *space)
{
    VEC_FOREACH (doubt, &locks->doubts) {
        /* A thread that gets to run between two readings only met a busy lock. */
        inspection_await_second_reading(locks->reading_ns);
        if (process_count_runs(address_space_process(space), doubt->tid) == doubt->runs)
            return describe_doubt(doubt, pool, space);
    }
    return locks->hidden;
}

void unchecked_locks_free(struct unchecked_locks *locks)
{
    VEC_FREE(&locks->doubts);
}
