#include "inspect/unchecked.h"

#include "inspect/calls.h"
#include "inspect/descriptors.h"
#include "inspect/holders.h"
#include "inspect/parties.h"
#include "inspect/subjects.h"
#include "util/clock.h"

/** A thread that waits for a lock whose holder is unknown. */
struct doubt {
    struct inspection *inspection;
    pid_t tid;
    int64_t runs;
    const struct finding *description;
};

typedef VEC(struct doubt) doubt_list;

/** A runtime's locks cast doubt on the whole process. */
static const struct finding *find_hidden_locks(const struct inspection *inspection)
{
    const struct runtime *runtime = readers_hidden_locks(inspection->subject.readers);
    if (!runtime)
        return NULL;
    pid_t pid = inspection_process(inspection)->pid;
    AUTO_FREE char *command =
        runtime->locks.check_command ? runtime->locks.check_command(pid) : NULL;
    return finding_pool_add(
        inspection_pool(inspection),
        &(struct finding){FINDING_HIDDEN_LOCKS, pid, runtime->name, .fix = command});
}

static const struct finding *find_hidden_calls(const struct inspection *inspection,
                                               const struct profile *profile)
{
    const struct finding doubt = {FINDING_HIDDEN_LOCKS, inspection_process(inspection)->pid,
                                  .subject = "a stopped thread"};
    VEC_FOREACH (thread, &inspection->threads) {
        if (call_is_hidden_by_stop() && thread->entry != PROFILE_NONE && !thread->stopped_at.pc &&
            profile->threads.items[thread->entry].state == THREAD_STOPPED)
            return finding_pool_add(inspection_pool(inspection), &doubt);
    }
    return NULL;
}

/** glibc's, and those of each runtime whose reader recognises them. */
static const struct finding *list_checked(const struct inspection *inspection,
                                          const struct runtime_list *runtimes)
{
    AUTO_VEC link_list links = {0};
    VEC_PUSH(&links, (struct finding){.kind = FINDING_LOCKS_CHECKED});
    RUNTIME_FOREACH (runtime, runtimes) {
        if (runtime->locks.are_hidden &&
            runtime != readers_hidden_locks(inspection->subject.readers))
            VEC_PUSH(&links, (struct finding){FINDING_LOCKS_CHECKED, .subject = runtime->name});
    }
    return finding_pool_add_chain(inspection_pool(inspection), links.items, links.count);
}

/** Whether @lock is held by nobody that we looked at, and the wait does not end by itself. */
static bool is_blind(const struct scene *scene, struct inspection *inspection,
                     const struct lock *lock, bool semaphores_are_locks)
{
    if (lock->kind == LOCK_NONE || lock->kind == LOCK_CONDITION || lock->has_timeout)
        return false;
    if (lock->kind == LOCK_SEMAPHORE)
        return semaphores_are_locks;
    struct holder holder = holder_of(inspection, lock);
    const struct inspection *other = int_map_pointer(&scene->by_pid, holder.pid);
    return holder.kind == HOLDER_UNKNOWN ||
           (holder.kind == HOLDER_ELSEWHERE && !(other && other->subject.space));
}

static bool is_blind_file_lock(struct inspection *inspection, const struct syscall_state *call)
{
    if (call_kind_of(call) != CALL_FILE_LOCK)
        return false;
    AUTO_PARTIES struct parties holders = parties_of_file_lock(inspection, call);
    return !holders.is_whole;
}

static void note_wait(const struct scene *scene, struct inspection *inspection,
                      const struct inspection_thread *thread, bool semaphores_are_locks,
                      doubt_list *doubts)
{
    bool is_file = is_blind_file_lock(inspection, &thread->call);
    if (!is_file && !is_blind(scene, inspection, &thread->lock, semaphores_are_locks))
        return;
    /* The count comes first: while it stays the same, so does the wait that is seen after it. */
    const struct process *process = inspection_process(inspection);
    int64_t runs = process_count_runs(process, thread->tid);
    struct lock lock = inspection_current_lock(inspection, thread);
    if (runs < 0 || !(is_file ? inspection_is_current(inspection, thread)
                              : is_blind(scene, inspection, &lock, semaphores_are_locks)))
        return;
    const struct finding links[] = {
        {FINDING_UNKNOWN_HOLDER, .pid = process->pid},
        subject_of_thread(inspection, FINDING_THREAD, thread->tid),
        is_file
            ? (struct finding){FINDING_FILE_LOCK,
                               .subject =
                                   descriptor_read(inspection, (int)thread->call.arguments[0]).name}
            : subject_of_lock(inspection, &lock),
    };
    VEC_PUSH(doubts, (struct doubt){inspection, thread->tid, runs,
                                    finding_pool_add_chain(inspection_pool(inspection), links,
                                                           ARRAY_SIZE(links))});
}

static void take_first_reading(const struct scene *scene, struct inspection *inspection,
                               struct profile *profile, doubt_list *doubts)
{
    struct profile_process *entry = &profile->processes.items[inspection->subject.entry];
    struct runtime_list runtimes = runtimes_in_space(inspection->subject.space);
    bool semaphores_are_locks = false;
    RUNTIME_FOREACH (runtime, &runtimes)
        semaphores_are_locks |= runtime->locks.are_semaphores;
    entry->locks_checked = list_checked(inspection, &runtimes);
    entry->locks_unchecked = inspection->unclear ?: find_hidden_locks(inspection) ?: find_hidden_calls(inspection, profile);
    for (size_t i = 0; i < inspection->threads.count && !entry->locks_unchecked; i++)
        note_wait(scene, inspection, &inspection->threads.items[i], semaphores_are_locks, doubts);
}

void unchecked_locks_find(struct scene *scene, struct profile *profile)
{
    AUTO_VEC doubt_list doubts = {0};
    VEC_FOREACH (each, &scene->chosen)
        take_first_reading(scene, *each, profile, &doubts);
    /* A thread that gets to run between two readings only met a busy lock. */
    if (doubts.count)
        inspection_await_second_reading(clock_now_ns());
    VEC_FOREACH (doubt, &doubts) {
        struct profile_process *entry = &profile->processes.items[doubt->inspection->subject.entry];
        if (!entry->locks_unchecked &&
            process_count_runs(inspection_process(doubt->inspection), doubt->tid) == doubt->runs)
            entry->locks_unchecked = doubt->description;
    }
}
