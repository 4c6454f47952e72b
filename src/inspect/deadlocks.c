#include "inspect/deadlocks.h"

#include "util/clock.h"
#include "util/text_stream.h"

#define ATTEMPTS 8 /* at one look: a signal may wake a thread that is stuck all the same */

/** Positions of inspected threads. Each waits for the next; the last for the first or nobody. */
typedef VEC(size_t) chain;
typedef VEC(chain) chain_list;

static struct inspected_thread *thread_at(const struct inspection *inspection, size_t position)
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
        const struct inspected_thread *thread = thread_at(inspection, *position);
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

static void print_thread(FILE *out, const struct inspection *inspection, size_t position)
{
    AUTO_FREE char *name = inspection_name_thread(inspection, thread_at(inspection, position)->tid);
    fputs(name, out);
}

static void describe_abandoned(FILE *out, const struct inspection *inspection, const chain *waiters)
{
    const struct lock *lock = &thread_at(inspection, waiters->items[0])->lock;
    AUTO_FREE char *name = inspection_name_lock(inspection, lock);
    print_thread(out, inspection, waiters->items[0]);
    if (waiters->count > 1)
        fprintf(out, " and %zu more wait", waiters->count - 1);
    else
        fputs(" waits", out);
    fprintf(out, " for %s, whose owner (thread %d) has exited", name, lock->owner);
}

static void describe_cycle(FILE *out, struct inspection *inspection, const chain *cycle)
{
    print_thread(out, inspection, cycle->items[0]);
    for (size_t i = 0; i < cycle->count; i++) {
        const struct lock *lock = &thread_at(inspection, cycle->items[i])->lock;
        bool is_inherited = inspection_holder(inspection, lock).kind == HOLDER_BEFORE_FORK;
        fputs(i ? ", which waits " : " waits ", out);
        if (lock->kind == LOCK_JOIN) {
            fputs("to join ", out);
        } else {
            AUTO_FREE char *name = inspection_name_lock(inspection, lock);
            fprintf(out, "for %s, ", name);
            if (cycle->count == 1) {
                fputs(is_inherited ? "which was locked when the process was forked"
                                   : "which it holds itself",
                      out);
                return;
            }
            fputs(is_inherited ? "locked before the fork that left only " : "held by ", out);
        }
        print_thread(out, inspection, cycle->items[(i + 1) % cycle->count]);
    }
}

static void report(struct inspection *inspection, const chain *stuck, bool is_abandoned)
{
    struct text_stream sentence;
    FILE *out = text_stream_open(&sentence);
    if (is_abandoned)
        describe_abandoned(out, inspection, stuck);
    else
        describe_cycle(out, inspection, stuck);
    AUTO_FREE char *description = text_stream_close(&sentence);

    struct profile_deadlock deadlock = {
        .process = inspection->process_index,
        .description = profile_intern(inspection->profile, description),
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
    bool any = false;
    VEC_FOREACH (suspect, &suspects) {
        if (is_stuck(inspection, suspect))
            any = true;
        else
            VEC_FREE(suspect);
    }
    if (!any)
        return;

    inspection_await_second_look(clock_now_ns());
    inspection_forget_threads(inspection);
    VEC_FOREACH (suspect, &suspects) {
        if (suspect->count)
            confirm(inspection, suspect);
        VEC_FREE(suspect);
    }
}
