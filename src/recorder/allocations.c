#include "recorder/allocations.h"

#include "alloc/selector.h"
#include "recorder/allocation_account.h"
#include "recorder/allocation_sites.h"
#include "runtime/table.h"
#include "util/clock.h"

/* A read can fail for a moment, as when a runtime has yet to list a new thread. */
#define RETRY_NS (100 * NS_PER_MS)
#define MAX_FAILURES 4

/** For this long after exec, libraries are looked for at every step. */
#define STARTUP_NS (250 * NS_PER_MS)

struct counted_thread {
    struct allocation_account account;
    struct libc_thread id;
    enum thread_origin origin;
    int64_t added_ns;
    bool is_due;
    int failures; /* since it was last touched */
};

typedef VEC(uint64_t) id_list;

struct allocation_tracker {
    struct allocation_context context;
    struct alloc_selector *selector;
    struct allocation_sites *sites; /* or NULL */

    const struct alloc_source *source; /* the last one chosen, or NULL */
    uint64_t serial;                   /* of that choice */
    bool loaded_late;
    int64_t startup_end_ns;
    uint64_t opened_id; /* the stream's last when the program began */

    VEC(struct counted_thread) threads;
    struct int_map positions; /* in `threads`, by the id in the stream */
    id_list due, failed;      /* to read at the next step, and at retry_ns */
    int64_t step_ns, retry_ns;
};

struct allocation_tracker *allocation_tracker_new(const struct allocation_context *context)
{
    struct allocation_tracker *tracker = MEM_NEW(struct allocation_tracker);
    tracker->context = *context;
    tracker->opened_id = context->stream->last_id;
    struct alloc_target target = {address_space_process(context->space), context->space,
                                  context->options->symbol};
    struct alloc_source_list sources = runtimes_alloc_sources();
    tracker->selector = alloc_selector_new(&target, &sources, context->options->source);
    if (context->options->sample_sites)
        tracker->sites = allocation_sites_new(&tracker->context);
    return tracker;
}

void allocation_tracker_free(struct allocation_tracker *tracker)
{
    if (tracker->sites)
        allocation_sites_free(tracker->sites);
    alloc_selector_free(tracker->selector);
    VEC_FREE(&tracker->threads);
    VEC_FREE(&tracker->due);
    VEC_FREE(&tracker->failed);
    int_map_free(&tracker->positions);
    free(tracker);
}

static struct counted_thread *find_thread(const struct allocation_tracker *tracker, uint64_t id)
{
    uint64_t position;
    return int_map_get(&tracker->positions, id, &position) ? &tracker->threads.items[position]
                                                           : NULL;
}

/** Accepts NULL, for a thread that has exited. */
static void make_due(struct allocation_tracker *tracker, struct counted_thread *thread)
{
    if (!thread || thread->is_due)
        return;
    thread->is_due = true;
    VEC_PUSH(&tracker->due, thread->account.thread->id);
}

static void restart_account(const struct allocation_tracker *tracker, struct counted_thread *thread)
{
    allocation_account_restart(
        &thread->account, thread->origin == THREAD_NEW || tracker->loaded_late, thread->added_ns);
}

static struct counted_thread *add_thread(struct allocation_tracker *tracker,
                                         struct sample_thread *thread, enum thread_origin origin)
{
    struct counted_thread added = {
        .account = allocation_account_open(tracker->context.stream, thread),
        .id = {.ns_tid = (pid_t)thread->figures.ns_tid},
        .origin = origin,
        .added_ns = tracker->step_ns,
    };
    restart_account(tracker, &added);
    if (!tracker->threads.count && origin == THREAD_NEW)
        tracker->startup_end_ns = clock_now_ns() + STARTUP_NS;
    int_map_put(&tracker->positions, thread->id, tracker->threads.count);
    return VEC_PUSH(&tracker->threads, added);
}

/** How long a thread may run before it is touched: two periods, since their lengths vary. */
static int64_t longest_unnoticed_ns(const struct allocation_tracker *tracker)
{
    return MAX(2 * NS_PER_S / MAX(tracker->context.frequency_hz, 1), RETRY_NS);
}

void allocation_tracker_touch(struct allocation_tracker *tracker, struct sample_thread *thread,
                              enum thread_origin origin, uint64_t thread_pointer)
{
    struct counted_thread *counted =
        find_thread(tracker, thread->id) ?: add_thread(tracker, thread, origin);
    if (thread_pointer)
        counted->id.thread_pointer = thread_pointer;
    /* Had it run earlier we would have heard, so its new bytes are not spread over its sleep. */
    if (!counted->is_due && !counted->failures)
        counted->account.last_ns =
            MAX(counted->account.last_ns, tracker->step_ns - longest_unnoticed_ns(tracker));
    counted->failures = 0;
    make_due(tracker, counted);
}

void allocation_tracker_remove_thread(struct allocation_tracker *tracker,
                                      const struct sample_thread *thread)
{
    struct counted_thread *counted = find_thread(tracker, thread->id);
    if (!counted)
        return;
    size_t position = counted - tracker->threads.items;
    VEC_SWAP_REMOVE(&tracker->threads, position);
    int_map_put(&tracker->positions, counted->account.thread->id, position);
    int_map_remove(&tracker->positions, thread->id);
}

struct site_status allocation_tracker_site_status(const struct allocation_tracker *tracker)
{
    return tracker->sites ? allocation_sites_status(tracker->sites) : (struct site_status){0};
}

int64_t allocation_tracker_measure_footprint(struct allocation_tracker *tracker)
{
    return tracker->sites ? allocation_sites_measure_footprint(tracker->sites) : 0;
}

bool allocation_tracker_needs_thread_pointer(const struct allocation_tracker *tracker)
{
    return tracker->source && tracker->source->needs_thread_pointer;
}

/** The same source in another module carries on. A better source replaces what went before. */
static void adopt(struct allocation_tracker *tracker, const struct alloc_choice *choice)
{
    bool is_better = tracker->source && choice->source != tracker->source;
    if (is_better) /* for the threads that have exited */
        stream_void_counters(tracker->context.stream, tracker->context.sampled, tracker->opened_id);
    tracker->source = choice->source;
    tracker->serial = choice->serial;
    tracker->loaded_late = choice->loaded_late;
    VEC_FOREACH (thread, &tracker->threads) {
        if (is_better)
            allocation_account_void(&thread->account);
        restart_account(tracker, thread);
        make_due(tracker, thread);
    }
    struct profile_process *process = &tracker->context.sampled->figures;
    process->alloc_source = choice->source->name;
    process->alloc_unavailable = NULL;
}

static void explain_absence(const struct allocation_tracker *tracker)
{
    struct profile_process *process = &tracker->context.sampled->figures;
    if (process->alloc_source)
        return;
    struct finding reason = alloc_selector_explain(tracker->selector);
    if (process->managed_heap && (reason.kind == FINDING_COUNTERS_NEED_PRELOAD ||
                                  reason.kind == FINDING_COUNTERS_NEED_HEADER))
        reason = (struct finding){FINDING_COUNTERS_MANAGED_HEAP, .subject = process->managed_heap};
    process->alloc_unavailable =
        finding_pool_add(&tracker->context.stream->catalog->findings, &reason);
}

static void read_due_threads(struct allocation_tracker *tracker, const struct alloc_choice *choice)
{
    VEC_FOREACH (id, &tracker->due) {
        struct counted_thread *thread = find_thread(tracker, *id);
        if (!thread)
            continue;
        struct alloc_counters counters;
        thread->is_due = false;
        bool is_read = choice->source->read(choice->reader, &thread->id, &counters) &&
                       allocation_account_enter(&thread->account, &counters, tracker->step_ns);
        if (!is_read && ++thread->failures < MAX_FAILURES)
            VEC_PUSH(&tracker->failed, *id);
    }
    tracker->due.count = 0;
}

/** With no source the list is never worked off, and would grow with each thread that has exited. */
static void prune_due_threads(struct allocation_tracker *tracker)
{
    if (tracker->due.count <= 2 * tracker->threads.count)
        return;
    tracker->due.count = 0;
    VEC_FOREACH (thread, &tracker->threads) {
        if (thread->is_due)
            VEC_PUSH(&tracker->due, thread->account.thread->id);
    }
}

static void read_counters(struct allocation_tracker *tracker, int64_t now_ns, bool thorough)
{
    tracker->step_ns = now_ns;
    if (tracker->step_ns >= tracker->retry_ns) {
        VEC_FOREACH (id, &tracker->failed)
            make_due(tracker, find_thread(tracker, *id));
        tracker->failed.count = 0;
        tracker->retry_ns = tracker->step_ns + RETRY_NS;
    }

    const struct alloc_choice *choice = alloc_selector_choose(tracker->selector, now_ns, thorough);
    if (!choice) {
        explain_absence(tracker);
        prune_due_threads(tracker);
        return;
    }
    if (choice->serial != tracker->serial)
        adopt(tracker, choice);
    read_due_threads(tracker, choice);
}

void allocation_tracker_step(struct allocation_tracker *tracker, int64_t now_ns)
{
    if (now_ns < tracker->startup_end_ns)
        address_space_catch_up(tracker->context.space, now_ns);
    read_counters(tracker, now_ns, false);
    if (tracker->sites)
        allocation_sites_step(tracker->sites, now_ns);
}

static void warn_of_gaps(const struct allocation_tracker *tracker, bool alive)
{
    struct stream *stream = tracker->context.stream;
    pid_t pid = address_space_process(tracker->context.space)->pid;
    struct finding obstacle;
    if (tracker->source && alloc_selector_obstacle(tracker->selector, &obstacle))
        stream_note(stream, &(struct finding){FINDING_COUNTERS_REPLACED, pid,
                                              .subject = tracker->source->name, .next = &obstacle});

    const struct profile_process *process = &tracker->context.sampled->figures;
    if (!tracker->source && process->alloc_source && alive)
        stream_note(stream, &(struct finding){FINDING_COUNTERS_LOST, .pid = pid});
}

void allocation_tracker_finish(struct allocation_tracker *tracker, enum program_ending ending,
                               int64_t now_ns)
{
    bool alive = ending == PROGRAM_RUNS_ON;
    if (alive) {
        address_space_catch_up(tracker->context.space, now_ns);
        VEC_FOREACH (thread, &tracker->threads)
            make_due(tracker, thread);
        read_counters(tracker, now_ns, true);
    }
    if (tracker->sites)
        allocation_sites_finish(tracker->sites, ending, now_ns);
    warn_of_gaps(tracker, alive);
}
