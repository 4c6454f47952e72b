#include "recorder/waiters.h"

#include "inspect/deadlocks.h"

bool waiters_examine(const thread_list *threads, struct process *process, int64_t before_ns)
{
    bool has_more = false;
    VEC_FOREACH (each, threads) {
        struct recorder_thread *thread = *each;
        const struct sample_stack *stack = thread->sampled.last_stack;
        if (!wait_timer_needs_lock(&thread->timer, &thread->call))
            continue;
        if (thread->timer.since_ns <= before_ns || thread->timer.was_interrupted) {
            struct lock lock =
                inspection_identify_lock(process, &thread->call, thread->recording->stream.catalog,
                                         stack ? stack->locations : NULL, stack ? stack->depth : 0);
            wait_timer_set_lock(&thread->timer, &lock);
        }
        has_more |= !thread->timer.is_examined;
    }
    return has_more;
}

static bool is_suspect(const struct recorder_thread *thread)
{
    enum lock_kind lock = thread->timer.lock;
    return (lock == LOCK_MUTEX || lock == LOCK_RWLOCK || lock == LOCK_JOIN) &&
           lock_is_awaited(&thread->call);
}

/** Many a main thread joins another for good, which alone is no reason to search. */
static bool may_be_deadlocked(const thread_list *threads)
{
    size_t joiners = 0;
    VEC_FOREACH (thread, threads) {
        if (is_suspect(*thread) && ((*thread)->timer.lock != LOCK_JOIN || joiners++))
            return true;
    }
    return false;
}

void waiters_find_deadlocks(const thread_list *threads, struct address_space *space,
                            struct sum *sum)
{
    if (!may_be_deadlocked(threads))
        return;
    const struct sample_process *process = threads->items[0]->sampled.process;
    if (sum_process_index(sum, process) == PROFILE_NONE)
        sum->sink.set_process(&sum->sink, process);
    AUTO(inspection_free)
    struct inspection inspection = {sum->profile, sum_process_index(sum, process), .space = space};
    VEC_FOREACH (each, threads) {
        const struct recorder_thread *thread = *each;
        if (!is_suspect(thread))
            continue;
        if (sum_thread_index(sum, &thread->sampled) == PROFILE_NONE)
            sum->sink.set_thread(&sum->sink, &thread->sampled);
        size_t position = inspection_add(&inspection, thread->tid,
                                         sum_thread_index(sum, &thread->sampled), &thread->call);
        inspection.threads.items[position].since_ns = thread->timer.since_ns;
    }
    deadlocks_find(&inspection);
}
