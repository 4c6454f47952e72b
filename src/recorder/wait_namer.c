#include "recorder/wait_namer.h"

#include "inspect/calls.h"
#include "inspect/waits.h"
#include "util/clock.h"

#define CORE_SHARE 0.01
#define THOROUGH_CORE_SHARE 0.1
/* The budget of this much time is there at once, since all threads begin together. */
#define HEAD_START_NS NS_PER_S
#define HOLDER_STEP_NS (20 * NS_PER_MS)
#define SHORTEST_POLL_NS (10 * NS_PER_MS) /* the sets of a busy event loop are never the same */
#define POLL_REST_FACTOR 30
#define MAX_REMEMBERED 4096
#define MAX_FINDINGS 50000 /* the catalog keeps them for good */

struct round {
    struct wait_namer *namer;
    struct scene scene;
    int64_t now_ns, allowed_ns;
    bool is_spent;
    bool takes_holders; /* once no new wait is left, which would otherwise stay without a name */
    int64_t began_ns;   /* by our CPU clock, which is read only if there is work; 0 before that */
};

/** While the kernel lists what an epoll instance watches, that delivers no event. */
static bool may_read_poll(const struct round *round, const struct recorder_thread *thread)
{
    return round->namer->is_thorough && round->now_ns >= thread->naming.next_poll_ns &&
           round->now_ns - thread->timer.since_ns >= SHORTEST_POLL_NS;
}

static bool is_due(const struct round *round, const struct recorder_thread *thread)
{
    const struct wait_naming *naming = &thread->naming;
    if (!thread->ledger.has_wait || thread->call.number < 0)
        return false;
    if (naming->has_run)
        return !naming->is_poll || may_read_poll(round, thread);
    return round->takes_holders && naming->has_holder &&
           round->now_ns - naming->read_ns >= HOLDER_STEP_NS;
}

static bool is_where_it_was(const struct waiters *waiters, const struct recorder_thread *thread)
{
    const struct inspection inspection = {.subject.process = waiters->process};
    return inspection_is_current(&inspection,
                                 &(struct inspection_thread){.tid = thread->tid,
                                                             .call = thread->call,
                                                             .stopped_at = thread->stopped_at});
}

/**
 * The stack of @tid, if it is of a moment at which that thread kept @waiter waiting: it is blocked
 * there now, or was sampled at work between two readings that both found it the holder. A file
 * lock belongs to a whole process, so there it takes one with a single thread.
 */
static struct sample_stack *find_holder_stack(const struct tree *tree, pid_t tid,
                                              const struct recorder_thread *waiter)
{
    const struct wait_naming *last = &waiter->naming;
    VEC_FOREACH (member, &tree->members) {
        const struct waiters *waiters = recorder_process_waiters(member->target);
        const struct recorder_thread *holder = waiters_find(waiters, tid);
        if (!holder)
            continue;
        bool is_known = lock_is_awaited(&waiter->call) || waiters->threads->count == 1;
        bool is_timely = holder->call.number >= 0 ? is_where_it_was(waiters, holder)
                                                  : !last->has_run && last->holder_tid == tid &&
                                                        holder->placed_ns >= last->holder_since_ns;
        return is_known && is_timely ? holder->sampled.last_stack : NULL;
    }
    return NULL;
}

/** It may have let go before it got to where it is. */
static bool still_holds(struct inspection *inspection, struct inspection_thread seen, int64_t tid)
{
    seen.lock = inspection_current_lock(inspection, &seen);
    return waits_describe(inspection, &seen, THREAD_SLEEPING).owner_tid == tid;
}

static uint64_t key_of(const struct syscall_state *call)
{
    return hash_mix(hash_mix(0, call->number), call->arguments[0]);
}

static void remember(struct waiters *waiters, const struct inspection_thread *thread,
                     const struct profile_wait *wait)
{
    if (waiters->objects.count >= MAX_REMEMBERED)
        int_map_free(&waiters->objects);
    if (thread->lock.kind == LOCK_NONE)
        int_map_put(&waiters->objects, key_of(&thread->call), (uintptr_t)wait->object);
}

/** Whether @wait, read after @thread had left it, says nothing that could have changed since. */
static bool holds_in_hindsight(const struct waiters *waiters,
                               const struct inspection_thread *thread,
                               const struct profile_wait *wait)
{
    enum lock_kind lock = thread->lock.kind;
    if (lock == LOCK_NONE)
        return wait->object &&
               wait->object == int_map_pointer(&waiters->objects, key_of(&thread->call));
    return lock != LOCK_FUTEX && !readers_are_ready(program_readers(*waiters->program));
}

static void name_wait(struct round *round, struct waiters *waiters, struct inspection *inspection,
                      struct recorder_thread *thread)
{
    struct wait_naming *naming = &thread->naming;
    size_t position = inspection_add(inspection, waiters_thread(thread, NULL));
    const struct inspection_thread *seen = &inspection->threads.items[position];
    struct sample_wait found = {waits_describe(inspection, seen, thread->sampled.figures.state),
                                NULL};
    int64_t *owner_tid = &found.wait.owner_tid;
    if (*owner_tid == thread->tid || seen->lock.kind == LOCK_JOIN)
        *owner_tid = PROFILE_UNKNOWN;
    if (profile_known(*owner_tid))
        found.owner_stack = find_holder_stack(round->namer->tree, (pid_t)*owner_tid, thread);
    if (found.owner_stack && !still_holds(inspection, *seen, *owner_tid))
        found.owner_stack = NULL;
    if (naming->has_run || naming->holder_tid != *owner_tid)
        naming->holder_since_ns = clock_now_ns();
    naming->holder_tid = *owner_tid;

    bool was_new = naming->has_run;
    naming->has_run = false;
    naming->read_ns = round->now_ns;
    naming->has_holder = lock_is_held(&seen->lock) || call_kind_of(&seen->call) == CALL_FILE_LOCK;
    if (inspection_is_current(inspection, seen)) {
        remember(waiters, seen, &found.wait);
    } else if (was_new && holds_in_hindsight(waiters, seen, &found.wait)) {
        *owner_tid = PROFILE_UNKNOWN;
        found.owner_stack = NULL;
    } else {
        if (was_new)
            recorder_thread_unname_wait(thread, thread->recording->reported_ns);
        return;
    }
    ledger_name_wait(&thread->ledger, &found, thread->recording->reported_ns);
}

static int64_t spent_in(struct round *round)
{
    if (!round->began_ns)
        stack_builder_name(round->namer->tree->recording->builder); /* callers tell locks apart */
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    round->began_ns = round->began_ns ?: cpu_ns;
    return cpu_ns - round->began_ns;
}

static void name_waits(struct round *round, struct waiters *waiters)
{
    const thread_list *threads = waiters->threads;
    struct inspection *inspection = NULL;
    for (size_t i = 0; i < threads->count && *waiters->program; i++) {
        struct recorder_thread *thread = threads->items[(round->namer->turn + i) % threads->count];
        if (!is_due(round, thread))
            continue;
        int64_t before_ns = spent_in(round);
        round->is_spent = before_ns > round->allowed_ns;
        if (round->is_spent)
            return;
        inspection = inspection ?: int_map_pointer(&round->scene.by_pid, waiters->process->pid)
                         ?: scene_add(&round->scene, waiters_subject(waiters, NULL));
        name_wait(round, waiters, inspection, thread);
        if (thread->naming.is_poll)
            thread->naming.next_poll_ns =
                round->now_ns + (spent_in(round) - before_ns) * POLL_REST_FACTOR;
    }
}

static void visit_processes(struct round *round)
{
    const struct tree *tree = round->namer->tree;
    for (size_t i = 0; i < tree->members.count && !round->is_spent; i++) {
        size_t position = (round->namer->turn + i) % tree->members.count;
        name_waits(round, recorder_process_waiters(tree->members.items[position].target));
    }
}

void wait_namer_step(struct wait_namer *namer, int64_t elapsed_ns)
{
    struct recording *recording = namer->tree->recording;
    double share = namer->is_thorough ? THOROUGH_CORE_SHARE : CORE_SHARE;
    int64_t head_start_ns = (int64_t)(HEAD_START_NS * share);
    int64_t earned_ns = (int64_t)((double)elapsed_ns * share);
    namer->spent_ns = MAX(namer->spent_ns, earned_ns); /* quiet hours do not pay for a burst */
    if (namer->spent_ns >= earned_ns + head_start_ns ||
        recording->stream.catalog->findings.findings.count > MAX_FINDINGS)
        return;

    struct round round = {
        namer,
        {.context = {recording->stream.catalog, &recording->open_files, namer->is_thorough,
                     .is_for_totals = true}},
        .now_ns = clock_now_ns(),
    };
    round.allowed_ns = earned_ns + head_start_ns - namer->spent_ns;
    namer->turn = hash_mix(namer->turn, 1) >> 1;
    visit_processes(&round);
    round.takes_holders = true;
    visit_processes(&round);
    scene_free(&round.scene);
    namer->spent_ns += round.began_ns ? spent_in(&round) : 0;
}
