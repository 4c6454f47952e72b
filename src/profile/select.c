#include "profile/select.h"

#include "profile/thread_filter.h"
#include "profile/wait_totals.h"

static void keep_stacks(struct profile *profile, const uint32_t *new_thread, const bool *is_kept)
{
    AUTO_FREE uint32_t *new_stack = mem_alloc(profile->stacks.count, sizeof(uint32_t));
    size_t kept = 0;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        stack.thread = !is_kept || is_kept[i] ? new_thread[stack.thread] : PROFILE_NONE;
        new_stack[i] = stack.thread == PROFILE_NONE ? PROFILE_NONE : kept;
        if (stack.thread != PROFILE_NONE)
            profile->stacks.items[kept++] = stack;
    }
    profile->stacks.count = kept;
    hash_index_free(&profile->stack_index);
    history_renumber(&profile->history, new_stack);
    wait_totals_renumber(profile, new_stack);
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->last_stack != PROFILE_NONE)
            thread->last_stack = new_stack[thread->last_stack];
    }
}

/** A deadlock stays as long as one of its threads does. */
static void keep_deadlocks(struct profile *profile, const uint32_t *new_thread)
{
    size_t kept = 0;
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        size_t members = 0;
        VEC_FOREACH (thread, &deadlock->threads) {
            if (new_thread[*thread] != PROFILE_NONE)
                deadlock->threads.items[members++] = new_thread[*thread];
        }
        deadlock->threads.count = members;
        if (members)
            profile->deadlocks.items[kept++] = *deadlock;
        else
            VEC_FREE(&deadlock->threads);
    }
    profile->deadlocks.count = kept;
}

/** A process that has a thread, a deadlock or goroutines stays in any case. */
static void keep_processes(struct profile *profile, const bool *is_kept)
{
    AUTO_VEC VEC(uint32_t *) uses = {0};
    VEC_FOREACH (thread, &profile->threads)
        VEC_PUSH(&uses, &thread->process);
    VEC_FOREACH (deadlock, &profile->deadlocks)
        VEC_PUSH(&uses, &deadlock->process);
    VEC_FOREACH (group, &profile->goroutines)
        VEC_PUSH(&uses, &group->process);
    AUTO_FREE uint32_t *new_process = mem_alloc(profile->processes.count, sizeof(uint32_t));
    VEC_FOREACH (use, &uses) {
        if (**use != PROFILE_NONE)
            new_process[**use] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        if (!is_kept[i] && !new_process[i])
            continue;
        new_process[i] = kept;
        profile->processes.items[kept++] = profile->processes.items[i];
    }
    profile->processes.count = kept;
    VEC_FOREACH (use, &uses) {
        if (**use != PROFILE_NONE)
            **use = new_process[**use];
    }
}

void profile_keep(struct profile *profile, struct selection selection)
{
    AUTO_FREE uint32_t *new_thread = mem_alloc(profile->threads.count, sizeof(uint32_t));
    size_t kept = 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct profile_thread *thread = &profile->threads.items[i];
        if (selection.threads[i]) {
            new_thread[i] = kept;
            profile->threads.items[kept++] = *thread;
            continue;
        }
        new_thread[i] = PROFILE_NONE;
        timeline_free(&thread->timeline);
        if (thread->process != PROFILE_NONE)
            profile->processes.items[thread->process].cpu_ns = PROFILE_UNKNOWN;
    }
    profile->threads.count = kept;
    keep_stacks(profile, new_thread, selection.stacks);
    keep_deadlocks(profile, new_thread);
    if (selection.processes)
        keep_processes(profile, selection.processes);
}

void profile_keep_threads(struct profile *profile, const char *const *filters, size_t count)
{
    if (!count)
        return;
    AUTO_FREE bool *is_kept = mem_alloc(profile->threads.count, sizeof(bool));
    for (size_t i = 0; i < profile->threads.count; i++)
        is_kept[i] = thread_filter_keeps(filters, count, &profile->threads.items[i]);
    profile_keep(profile, (struct selection){.threads = is_kept});
    profile_drop_goroutines(profile, NULL);
}
