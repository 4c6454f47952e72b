#include "recorder/waiters.h"

#include "inspect/calls.h"

#define RUNS_PER_STOP 3 /* at most: to reach the stop, to leave it, and a preemption */

struct earlier_rest {
    int64_t since_ns, runs;
};

void waiters_free(struct waiters *waiters)
{
    inspection_cache_free(&waiters->cache);
    int_map_free(&waiters->objects);
    VEC_FREE(&waiters->rests);
    int_map_free(&waiters->rest_positions);
}

struct recorder_thread *waiters_find(const struct waiters *waiters, pid_t tid)
{
    uint64_t position;
    return int_map_get(waiters->positions, tid, &position) ? waiters->threads->items[position]
                                                           : NULL;
}

struct inspection_subject waiters_subject(struct waiters *waiters, const struct sum *sum)
{
    sockets_expire(&waiters->cache.sockets);
    return (struct inspection_subject){
        waiters->process,
        (pid_t)MAX(waiters->sampled->figures.ns_pid, 0),
        &waiters->cache,
        sum ? sum_process_index(sum, waiters->sampled) : PROFILE_NONE,
        program_space(*waiters->program),
        program_readers(*waiters->program),
    };
}

struct inspection_thread waiters_thread(const struct recorder_thread *thread, const struct sum *sum)
{
    const struct profile_thread *figures = &thread->sampled.figures;
    const struct sample_stack *stack = thread->sampled.last_stack;
    return (struct inspection_thread){
        .tid = thread->tid,
        .entry = sum ? sum_thread_index(sum, &thread->sampled) : PROFILE_NONE,
        .call = thread->call,
        .stopped_at = thread->stopped_at,
        .since_ns = thread->timer.since_ns ?: thread->final_wait_ns,
        .identity = {(pid_t)MAX(figures->ns_tid, 0), thread->in_program.thread_pointer,
                     figures->name},
        .locations = stack ? stack->locations : NULL,
        .depth = stack ? stack->depth : 0,
    };
}

void waiters_examine(struct waiters *waiters, int64_t before_ns)
{
    if (!waiters->has_unexamined || !*waiters->program)
        return;
    stack_builder_name(waiters->recording->builder);
    struct inspection_context context = {.catalog = waiters->recording->stream.catalog};
    AUTO(inspection_free)
    struct inspection inspection = {&context, .subject = waiters_subject(waiters, NULL)};
    waiters->has_unexamined = false;
    VEC_FOREACH (each, waiters->threads) {
        struct recorder_thread *thread = *each;
        if (!wait_timer_needs_lock(&thread->timer, &thread->call))
            continue;
        if (thread->timer.since_ns <= before_ns || thread->timer.was_interrupted) {
            size_t position = inspection_add(&inspection, waiters_thread(thread, NULL));
            wait_timer_set_lock(&thread->timer, &inspection.threads.items[position].lock);
        }
        waiters->has_unexamined |= !thread->timer.is_examined;
    }
}

void waiters_note_rests(struct waiters *waiters, struct rest_clock *clock)
{
    AUTO_VEC pid_list tids = {0};
    process_list_threads(waiters->process, &tids);
    VEC_FOREACH (tid, &tids) {
        struct earlier_rest rest;
        rest.since_ns = rest_clock_last_run_ns(clock, waiters->process, *tid, &rest.runs);
        int_map_put(&waiters->rest_positions, *tid, waiters->rests.count);
        VEC_PUSH(&waiters->rests, rest);
    }
}

/** Since when @thread has not run, but for our stops; or 0. */
static int64_t find_rest(const struct waiters *waiters, const struct recorder_thread *thread,
                         struct rest_clock *clock)
{
    uint64_t position;
    int64_t runs;
    if (!int_map_get(&waiters->rest_positions, thread->tid, &position))
        return rest_clock_last_run_ns(clock, waiters->process, thread->tid, &runs);
    const struct earlier_rest *rest = &waiters->rests.items[position];
    runs = process_count_runs(waiters->process, thread->tid) - rest->runs;
    return runs >= 0 && runs <= RUNS_PER_STOP * thread->stops ? rest->since_ns : 0;
}

void waiters_add_all(struct waiters *waiters, struct scene *scene, const struct sum *sum,
                     struct rest_clock *clock)
{
    if (!*waiters->program)
        return;
    sockets_free(&waiters->cache.sockets); /* a connection may have been accepted since */
    struct inspection *inspection = scene_add(scene, waiters_subject(waiters, sum));
    VEC_FOREACH (each, waiters->threads) {
        struct inspection_thread thread = waiters_thread(*each, sum);
        int64_t rest_ns = clock && thread.since_ns ? find_rest(waiters, *each, clock) : 0;
        thread.since_ns = MIN(thread.since_ns, rest_ns ?: INT64_MAX);
        inspection_add(inspection, thread);
    }
}

static bool waits_for_owner(const struct recorder_thread *thread)
{
    enum lock_kind lock = thread->timer.lock;
    return (lock_is_held(&(struct lock){.kind = lock}) || lock == LOCK_JOIN) &&
           lock_is_awaited(&thread->call);
}

static bool waits_for_process(const struct recorder_thread *thread)
{
    enum call_kind kind = call_kind_of(&thread->call);
    return kind == CALL_FILE_LOCK || kind == CALL_WRITE || kind == CALL_WAIT4 ||
           kind == CALL_WAITID;
}

/** Many a main thread joins another for good, which alone is no reason to search. */
bool waiters_may_be_deadlocked(const struct waiters *waiters)
{
    size_t joiners = 0;
    VEC_FOREACH (thread, waiters->threads) {
        if (waits_for_owner(*thread)
                ? (*thread)->timer.lock != LOCK_JOIN || joiners++
                : !lock_is_awaited(&(*thread)->call) && waits_for_process(*thread))
            return true;
    }
    return false;
}

void waiters_add_suspects(struct waiters *waiters, struct scene *scene, struct sum *sum)
{
    if (!*waiters->program)
        return;
    if (sum_process_index(sum, waiters->sampled) == PROFILE_NONE)
        sum->sink.set_process(&sum->sink, waiters->sampled);
    struct inspection *inspection = scene_add(scene, waiters_subject(waiters, sum));
    VEC_FOREACH (each, waiters->threads) {
        const struct recorder_thread *thread = *each;
        if (lock_is_awaited(&thread->call) ? !waits_for_owner(thread) : !waits_for_process(thread))
            continue;
        if (sum_thread_index(sum, &thread->sampled) == PROFILE_NONE)
            sum->sink.set_thread(&sum->sink, &thread->sampled);
        inspection_add(inspection, waiters_thread(thread, sum));
    }
}
