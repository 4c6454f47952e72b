#include "recorder/allocations.h"

#include "alloc/selector.h"
#include "recorder/allocation_account.h"
#include "recorder/allocation_sites.h"
#include "util/clock.h"

/* A read can fail for a moment, as when a runtime has yet to list a new thread. */
#define RETRY_NS (100 * NS_PER_MS)
#define MAX_FAILURES 4

/** For this long after exec, libraries are looked for at every step. */
#define STARTUP_NS (250 * NS_PER_MS)

struct tracked_thread {
    struct allocation_account account;
    struct libc_thread id;
    enum thread_origin origin;
    int64_t added_ns;
    bool is_due, has_exited;
    int failures; /* since it was last touched */
};

typedef VEC(uint32_t) position_list;

struct allocation_tracker {
    struct allocation_context context;
    struct alloc_selector *selector;
    struct allocation_sites *sites; /* or NULL */

    const struct alloc_source *source; /* the last one chosen, or NULL */
    uint64_t serial;                   /* of that choice */
    bool loaded_late;
    int64_t startup_end_ns;

    VEC(struct tracked_thread) threads;
    struct int_map positions;  /* in `threads`, by the profile's index */
    struct int_map by_ns_tid;  /* the profile's index; an exited thread's samples may yet come */
    position_list due, failed; /* to read at the next step, and at retry_ns */
    int64_t step_ns, retry_ns; /* from the start of the profile */
};

struct allocation_tracker *allocation_tracker_new(const struct allocation_context *context)
{
    struct allocation_tracker *tracker = MEM_NEW(struct allocation_tracker);
    tracker->context = *context;
    struct alloc_target target = {context->process, context->space, context->options->symbol};
    tracker->selector = alloc_selector_new(&target, context->options->source);
    if (context->options->sample_sites)
        tracker->sites = allocation_sites_new(&tracker->context, &tracker->by_ns_tid);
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
    int_map_free(&tracker->by_ns_tid);
    free(tracker);
}

static struct profile_process *process_entry(const struct allocation_tracker *tracker)
{
    return &tracker->context.profile->processes.items[tracker->context.process_index];
}

static struct tracked_thread *find_thread(const struct allocation_tracker *tracker, uint32_t thread)
{
    uint64_t position;
    return int_map_get(&tracker->positions, thread, &position) ? &tracker->threads.items[position]
                                                               : NULL;
}

static void make_due(struct allocation_tracker *tracker, struct tracked_thread *thread)
{
    if (thread->is_due || thread->has_exited)
        return;
    thread->is_due = true;
    VEC_PUSH(&tracker->due, (uint32_t)(thread - tracker->threads.items));
}

static void restart_account(const struct allocation_tracker *tracker, struct tracked_thread *thread)
{
    allocation_account_restart(
        &thread->account, thread->origin == THREAD_NEW || tracker->loaded_late, thread->added_ns);
}

void allocation_tracker_add_thread(struct allocation_tracker *tracker, uint32_t thread,
                                   enum thread_origin origin)
{
    const struct profile *profile = tracker->context.profile;
    struct tracked_thread added = {
        .account = allocation_account_open(profile, thread),
        .id = {.ns_tid = (pid_t)profile->threads.items[thread].ns_tid},
        .origin = origin,
        .added_ns = tracker->step_ns,
    };
    restart_account(tracker, &added);
    if (!tracker->threads.count && origin == THREAD_NEW)
        tracker->startup_end_ns = clock_now_ns() + STARTUP_NS;
    int_map_put(&tracker->positions, thread, tracker->threads.count);
    int_map_put(&tracker->by_ns_tid, (uint64_t)added.id.ns_tid, thread);
    make_due(tracker, VEC_PUSH(&tracker->threads, added));
}

/** How long a thread may run before it is touched: two periods, since their lengths vary. */
static int64_t longest_unnoticed_ns(const struct allocation_tracker *tracker)
{
    return MAX(2 * NS_PER_S / MAX(tracker->context.profile->frequency_hz, 1), RETRY_NS);
}

void allocation_tracker_touch(struct allocation_tracker *tracker, uint32_t thread,
                              uint64_t thread_pointer)
{
    struct tracked_thread *tracked = find_thread(tracker, thread);
    if (!tracked)
        return;
    if (thread_pointer)
        tracked->id.thread_pointer = thread_pointer;
    /* Had it run earlier we would have heard, so its new bytes are not spread over its sleep. */
    if (!tracked->is_due && !tracked->failures)
        tracked->account.last_ns =
            MAX(tracked->account.last_ns, tracker->step_ns - longest_unnoticed_ns(tracker));
    tracked->failures = 0;
    make_due(tracker, tracked);
}

void allocation_tracker_remove_thread(struct allocation_tracker *tracker, uint32_t thread)
{
    struct tracked_thread *tracked = find_thread(tracker, thread);
    if (tracked)
        tracked->has_exited = true;
    int_map_remove(&tracker->positions, thread);
}

bool allocation_tracker_needs_thread_pointer(const struct allocation_tracker *tracker)
{
    return tracker->source && tracker->source->needs_thread_pointer;
}

/** The same source in another module carries on. A better source replaces what went before. */
static void adopt(struct allocation_tracker *tracker, const struct alloc_choice *choice)
{
    bool is_better = tracker->source && choice->source != tracker->source;
    tracker->source = choice->source;
    tracker->serial = choice->serial;
    tracker->loaded_late = choice->loaded_late;
    VEC_FOREACH (thread, &tracker->threads) {
        if (is_better)
            allocation_account_void(&thread->account, tracker->context.profile);
        restart_account(tracker, thread);
        make_due(tracker, thread);
    }
    struct profile_process *process = process_entry(tracker);
    process->alloc_source = profile_intern(tracker->context.profile, choice->source->name);
    process->alloc_unavailable = NULL;
}

static void explain_absence(const struct allocation_tracker *tracker)
{
    struct profile_process *process = process_entry(tracker);
    if (process->alloc_source)
        return;
    struct finding reason = alloc_selector_explain(tracker->selector);
    process->alloc_unavailable = profile_intern_finding(tracker->context.profile, &reason);
}

static void read_due_threads(struct allocation_tracker *tracker, const struct alloc_choice *choice)
{
    VEC_FOREACH (position, &tracker->due) {
        struct tracked_thread *thread = &tracker->threads.items[*position];
        struct alloc_counters counters;
        thread->is_due = false;
        if (thread->has_exited ||
            (choice->source->read(choice->reader, &thread->id, &counters) &&
             allocation_account_enter(&thread->account, tracker->context.profile, &counters,
                                      tracker->step_ns)))
            continue;
        if (++thread->failures < MAX_FAILURES)
            VEC_PUSH(&tracker->failed, *position);
    }
    tracker->due.count = 0;
}

static void read_counters(struct allocation_tracker *tracker, int64_t now_ns, bool thorough)
{
    tracker->step_ns = now_ns - tracker->context.start_ns;
    if (tracker->step_ns >= tracker->retry_ns) {
        VEC_FOREACH (position, &tracker->failed)
            make_due(tracker, &tracker->threads.items[*position]);
        tracker->failed.count = 0;
        tracker->retry_ns = tracker->step_ns + RETRY_NS;
    }

    const struct alloc_choice *choice = alloc_selector_choose(tracker->selector, now_ns, thorough);
    if (!choice) {
        explain_absence(tracker);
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
    struct profile *profile = tracker->context.profile;
    pid_t pid = tracker->context.process->pid;
    struct finding obstacle;
    if (tracker->source && alloc_selector_obstacle(tracker->selector, &obstacle))
        profile_note(profile,
                     &(struct finding){FINDING_COUNTERS_REPLACED, pid,
                                       .subject = tracker->source->name, .next = &obstacle});

    const struct profile_process *process = process_entry(tracker);
    if (tracker->source && tracker->source->is_managed && process->alloc_site_samples > 0)
        profile_note(profile, &(struct finding){FINDING_SITES_UNMANAGED, pid,
                                                .subject = tracker->source->name});
    if (!tracker->source && process->alloc_source && alive)
        profile_note(profile, &(struct finding){FINDING_COUNTERS_LOST, .pid = pid});
}

void allocation_tracker_finish(struct allocation_tracker *tracker, bool alive, int64_t now_ns)
{
    if (alive) {
        address_space_catch_up(tracker->context.space, now_ns);
        VEC_FOREACH (thread, &tracker->threads)
            make_due(tracker, thread);
        read_counters(tracker, now_ns, true);
    }
    if (tracker->sites)
        allocation_sites_finish(tracker->sites, now_ns);
    warn_of_gaps(tracker, alive);
}
