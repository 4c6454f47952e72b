#include "inspect/deadlocks.h"

#include "inspect/subjects.h"
#include "util/clock.h"

#define ATTEMPTS 8 /* at one reading: a signal may wake a thread that is stuck all the same */

/** Positions of inspected threads. Each waits for the next; the last for the first or nobody. */
typedef VEC(size_t) chain;
typedef VEC(chain) chain_list;

static struct inspection_thread *thread_at(const struct inspection *inspection, size_t position)
{
    return &inspection->threads.items[position];
}

/** A wait with a timeout ends by itself, so it depends on nobody. */
static struct holder awaited_by(struct inspection *inspection, size_t position)
{
    const struct lock *lock = &thread_at(inspection, position)->lock;
    return lock->has_timeout ? (struct holder){HOLDER_UNKNOWN, 0}
                             : inspection_holder(inspection, lock);
}

/** All the threads that wait for one abandoned lock are one finding. */
static void add_abandoned(struct inspection *inspection, size_t position, struct int_map *by_lock,
                          chain_list *suspects)
{
    uint64_t address = thread_at(inspection, position)->lock.address;
    uint64_t index = suspects->count;
    int_map_get(by_lock, address, &index);
    if (index == suspects->count) {
        int_map_put(by_lock, address, index);
        VEC_PUSH(suspects, (chain){0});
    }
    VEC_PUSH(&suspects->items[index], position);
}

/** A thread waits for at most one other, so a walk that meets itself has found a cycle. */
static void find_suspects(struct inspection *inspection, chain_list *suspects)
{
    AUTO(int_map_free) struct int_map visited = {0}; /* each position's place in `order` */
    AUTO(int_map_free) struct int_map by_lock = {0};
    AUTO_VEC chain order = {0};
    VEC_RESERVE(&order, inspection->threads.count);
    for (size_t first = 0; first < inspection->threads.count; first++) {
        size_t walk_start = order.count, position = first;
        uint64_t place = 0;
        bool has_ended = false;
        while (!has_ended && !int_map_get(&visited, position, &place)) {
            int_map_put(&visited, position, order.count);
            VEC_PUSH(&order, position);
            struct holder holder = awaited_by(inspection, position);
            if (holder.kind == HOLDER_EXITED)
                add_abandoned(inspection, position, &by_lock, suspects);
            has_ended = !holder.tid;
            if (holder.tid)
                position = inspection_find(inspection, holder.tid);
        }
        if (!has_ended && place >= walk_start) {
            chain *cycle = VEC_PUSH(suspects, (chain){0});
            VEC_APPEND(cycle, order.items + place, order.count - place);
        }
    }
}

/** How often the threads have been on a core, or -1 if one is gone. */
static int64_t count_runs(const struct inspection *inspection, const chain *suspect)
{
    int64_t runs = 0;
    VEC_FOREACH (position, suspect) {
        int64_t own = process_count_runs(inspection_process(inspection),
                                         thread_at(inspection, *position)->tid);
        if (own < 0)
            return -1;
        runs += own;
    }
    return runs;
}

static bool all_wait_as_before(const struct inspection *inspection, const chain *suspect)
{
    VEC_FOREACH (position, suspect) {
        const struct inspection_thread *thread = thread_at(inspection, *position);
        struct lock now = inspection_current_lock(inspection, thread);
        if (now.kind != thread->lock.kind || now.address != thread->lock.address ||
            now.owner != thread->lock.owner || now.has_timeout)
            return false;
    }
    return true;
}

/*
 * Locks that are read one by one can show a cycle that never was. So all the threads must be
 * blocked before the reading, and none may have run by its end: then it is true of one instant.
 */
static bool is_stuck(const struct inspection *inspection, const chain *suspect)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        int64_t runs = count_runs(inspection, suspect);
        bool were_blocked = runs >= 0 && all_wait_as_before(inspection, suspect);
        if (were_blocked && all_wait_as_before(inspection, suspect) &&
            count_runs(inspection, suspect) == runs)
            return true;
    }
    return false;
}

static const struct finding *describe_abandoned(const struct inspection *inspection,
                                                const chain *waiters)
{
    struct finding_pool *pool = inspection_pool(inspection);
    const struct process *process = inspection_process(inspection);
    const struct inspection_thread *first = thread_at(inspection, waiters->items[0]);
    const struct finding links[] = {
        {FINDING_ABANDONED_LOCK, process->pid,
         .values = {(int64_t)waiters->count - 1, first->lock.owner}},
        subject_of_thread(pool, FINDING_THREAD, process, first->tid),
        subject_of_lock(pool, inspection->space, &first->lock),
    };
    return finding_pool_add_chain(pool, links, ARRAY_SIZE(links));
}

static struct finding describe_awaited(struct inspection *inspection, const struct lock *lock)
{
    struct finding_pool *pool = inspection_pool(inspection);
    struct holder holder = inspection_holder(inspection, lock);
    if (lock->kind == LOCK_JOIN)
        return subject_of_thread(pool, FINDING_THREAD_END, inspection_process(inspection),
                                 holder.tid);
    struct finding awaited = subject_of_lock(pool, inspection->space, lock);
    awaited.values[2] = holder.kind == HOLDER_BEFORE_FORK;
    return awaited;
}

static const struct finding *describe_cycle(struct inspection *inspection, const chain *cycle)
{
    struct finding_pool *pool = inspection_pool(inspection);
    const struct process *process = inspection_process(inspection);
    AUTO_VEC VEC(struct finding) links = {0};
    VEC_PUSH(&links, (struct finding){FINDING_DEADLOCK, .pid = process->pid});
    VEC_FOREACH (position, cycle) {
        const struct inspection_thread *thread = thread_at(inspection, *position);
        VEC_PUSH(&links, subject_of_thread(pool, FINDING_THREAD, process, thread->tid));
        VEC_PUSH(&links, describe_awaited(inspection, &thread->lock));
    }
    return finding_pool_add_chain(pool, links.items, links.count);
}

static void report(struct inspection *inspection, const chain *stuck, bool is_abandoned)
{
    struct profile_deadlock deadlock = {
        .process = inspection->process_index,
        .description = is_abandoned ? describe_abandoned(inspection, stuck)
                                    : describe_cycle(inspection, stuck),
    };
    VEC_FOREACH (position, stuck) {
        if (thread_at(inspection, *position)->entry != PROFILE_NONE)
            VEC_PUSH(&deadlock.threads, thread_at(inspection, *position)->entry);
    }
    VEC_PUSH(&inspection->profile->deadlocks, deadlock);
}

/** An owner that seemed gone may only have been newer than the list of threads. */
static void confirm(struct inspection *inspection, const chain *suspect)
{
    struct holder holder = awaited_by(inspection, suspect->items[0]);
    bool is_abandoned = holder.kind == HOLDER_EXITED;
    pid_t next = thread_at(inspection, suspect->items[1 % suspect->count])->tid;
    if ((is_abandoned || holder.tid == next) && is_stuck(inspection, suspect))
        report(inspection, suspect, is_abandoned);
}

void deadlocks_find(struct inspection *inspection)
{
    AUTO_VEC chain_list suspects = {0};
    VEC_RESERVE(&suspects, 1);
    find_suspects(inspection, &suspects);
    int64_t stuck_since_ns = 0;
    VEC_FOREACH (suspect, &suspects) {
        if (!is_stuck(inspection, suspect))
            VEC_FREE(suspect);
        VEC_FOREACH (position, suspect)
            stuck_since_ns =
                MAX(stuck_since_ns, thread_at(inspection, *position)->since_ns ?: clock_now_ns());
    }
    if (!stuck_since_ns)
        return;

    inspection_await_second_reading(stuck_since_ns);
    inspection_forget_threads(inspection);
    VEC_FOREACH (suspect, &suspects) {
        if (suspect->count)
            confirm(inspection, suspect);
        VEC_FREE(suspect);
    }
}
