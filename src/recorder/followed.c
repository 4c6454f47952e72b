#include "recorder/followed.h"

#include <limits.h>
#include <sys/syscall.h>

#include "recorder/findings.h"
#include "recorder/ledger.h"
#include "util/clock.h"

#define IDLE_STEP_NS (100 * NS_PER_MS)
/* Copies that are this much larger than the walk needs are worth cutting down. */
#define SPARE_STACK_BYTES (64 * KIB)

struct followed_thread {
    pid_t tid;
    struct ledger ledger;
    struct thread_totals totals;
    struct syscall_state syscall; /* that it was last seen blocked in */
    uint64_t thread_pointer;
    int64_t since_ns, stops;
    size_t stack_limit, deepest_bytes;
    bool is_new;
    bool is_tracked; /* by the present allocation tracker */
    bool was_asked;  /* to stop, so that we learn its thread pointer */
};

struct followed {
    struct recording *recording;
    uint32_t index;
    struct process process;
    struct findings *findings;
    bool has_facts, in_own_namespace, wants_other_stacks;
    struct process_event first_facts, facts;
    int64_t since_ns;

    /* These last until exec. */
    struct program_id program;
    struct address_space *space;
    struct allocation_tracker *tracker;

    bool is_checked; /* against the process, in this batch of events */
    int64_t stepped_ns;
    VEC(struct followed_thread) threads;
    struct int_map positions; /* in `threads`, by tid */
};

static struct profile_process *entry_of(const struct followed *followed)
{
    return &followed->recording->profile->processes.items[followed->index];
}

static struct profile_thread *thread_entry(const struct followed_thread *thread)
{
    return &thread->ledger.profile->threads.items[thread->ledger.thread];
}

/** If the process has moved on from @program, its space stays empty: no names beat wrong ones. */
static void open_program(struct followed *followed, struct program_id program)
{
    struct recording *recording = followed->recording;
    followed->program = program;
    followed->process.retired = !program_id_equal(program, process_program(&followed->process));
    followed->space = address_space_new(&followed->process, recording->cache);
    if (address_space_has_go(followed->space))
        sampler_request(recording->sampler,
                        (struct request){.type = REQUEST_GO_STACKS, .id = followed->process.pid});
    followed->tracker = allocation_tracker_new(&(struct allocation_context){
        .profile = recording->profile,
        .process_index = followed->index,
        .process = &followed->process,
        .space = followed->space,
        .builder = recording->builder,
        .options = recording->allocation,
        .start_ns = recording->start_ns,
    });
    allocation_tracker_step(followed->tracker, clock_now_ns());
}

/** Snapshots can be older than an exec, after which the mappings would give them wrong names. */
static void check_program(struct followed *followed)
{
    if (followed->is_checked || !followed->space)
        return;
    followed->is_checked = true;
    followed->process.retired |=
        !program_id_equal(followed->program, process_program(&followed->process));
    if (!followed->process.retired)
        address_space_update(followed->space);
}

static void close_tracker(struct followed *followed, bool alive)
{
    if (!followed->tracker)
        return;
    allocation_tracker_finish(followed->tracker, alive, clock_now_ns());
    allocation_tracker_free(TAKE(followed->tracker));
    VEC_FOREACH (thread, &followed->threads)
        thread->is_tracked = thread->was_asked = false;
}

static void close_program(struct followed *followed)
{
    followed->process.retired = true;
    close_tracker(followed, false);
    if (followed->space)
        address_space_free(TAKE(followed->space));
    VEC_FOREACH (thread, &followed->threads)
        thread->thread_pointer = thread->stack_limit = thread->deepest_bytes = 0;
}

struct followed *followed_new(struct recording *recording, pid_t pid)
{
    struct followed *followed = MEM_NEW(struct followed);
    *followed = (struct followed){
        .recording = recording,
        .index = profile_add_process(recording->profile),
        .process = {.pid = pid, .dir_fd = -1},
    };
    error_free(process_open(pid, &followed->process));

    char host[HOST_NAME_MAX + 1] = "";
    pid_t ns_pid = process_ns_tid(&followed->process, pid);
    struct profile_process *entry = entry_of(followed);
    entry->host = gethostname(host, sizeof(host)) ? NULL : profile_intern(recording->profile, host);
    entry->pid = pid;
    entry->ns_pid = ns_pid > 0 ? ns_pid : PROFILE_UNKNOWN;
    entry->generation = 0;
    followed->in_own_namespace = ns_pid != pid;
    followed->findings = findings_new(recording->profile, followed->index, &followed->process);
    return followed;
}

void followed_open_files(struct followed *followed)
{
    struct program_id program = process_program(&followed->process);
    if (program_id_known(program))
        open_program(followed, program);
}

void followed_free(struct followed *followed)
{
    if (followed->tracker)
        allocation_tracker_free(followed->tracker);
    if (followed->space)
        address_space_free(followed->space);
    findings_free(followed->findings);
    VEC_FOREACH (thread, &followed->threads)
        VEC_FREE(&thread->ledger.window);
    VEC_FREE(&followed->threads);
    int_map_free(&followed->positions);
    process_close(&followed->process);
    free(followed);
}

uint32_t followed_index(const struct followed *followed)
{
    return followed->index;
}

const struct process_event *followed_first_facts(const struct followed *followed)
{
    return &followed->first_facts;
}

const struct process_event *followed_last_facts(const struct followed *followed)
{
    return &followed->facts;
}

struct address_space *followed_space(const struct followed *followed)
{
    return followed->space;
}

/** Something that is new has lived at least as long as it has run. */
static int64_t born_ns(const struct followed *followed, int64_t seen_ns, int64_t run_ns)
{
    return MAX(seen_ns - run_ns, followed->recording->start_ns);
}

static void handle_process(struct followed *followed, const struct event *event)
{
    const struct process_event *facts = &event->process;
    struct profile_process *entry = entry_of(followed);
    if (!followed->has_facts) {
        followed->has_facts = true;
        followed->since_ns = facts->is_new ? born_ns(followed, event->time_ns, facts->cpu_ns)
                                           : followed->recording->start_ns;
        followed->first_facts = *facts;
        if (facts->is_new)
            followed->first_facts.cpu_ns = followed->first_facts.children_cpu_ns = 0;
        entry->start_ticks = facts->start_ticks;
    }
    followed->facts = *facts;
    entry->name = profile_intern(followed->recording->profile, facts->name);
    entry->cpu_ns = facts->cpu_ns - followed->first_facts.cpu_ns;
    entry->observed_ns = event->time_ns - followed->since_ns;
    if (facts->rss_bytes) {
        if (!profile_known(entry->rss_start_bytes))
            entry->rss_start_bytes = facts->rss_bytes;
        entry->rss_end_bytes = facts->rss_bytes;
    }

    if (program_id_known(facts->program) && !program_id_equal(facts->program, followed->program)) {
        entry->generation += program_id_known(followed->program);
        close_program(followed);
        open_program(followed, facts->program);
    }
}

static struct followed_thread *find_thread(const struct followed *followed, pid_t tid)
{
    uint64_t position;
    return int_map_get(&followed->positions, tid, &position) ? &followed->threads.items[position]
                                                             : NULL;
}

static struct followed_thread *add_thread(struct followed *followed, const struct event *event)
{
    struct recording *recording = followed->recording;
    uint32_t index = profile_add_thread(recording->profile, followed->index);
    struct followed_thread thread = {
        .tid = event->tid,
        .syscall.number = SYSCALL_NONE,
        .since_ns = event->thread.is_new
                        ? born_ns(followed, event->time_ns, event->thread.totals.run_ns)
                        : followed->since_ns,
        .is_new = event->thread.is_new,
    };
    thread.ledger = ledger_open(recording->profile, index, recording->start_ns, thread.since_ns);

    pid_t ns_tid =
        followed->in_own_namespace ? process_ns_tid(&followed->process, event->tid) : event->tid;
    thread_entry(&thread)->tid = event->tid;
    thread_entry(&thread)->ns_tid = ns_tid > 0 ? ns_tid : PROFILE_UNKNOWN;
    int_map_put(&followed->positions, event->tid, followed->threads.count);
    return VEC_PUSH(&followed->threads, thread);
}

static enum thread_origin origin_of(const struct followed *followed,
                                    const struct followed_thread *thread)
{
    if (entry_of(followed)->generation)
        return THREAD_NEW;
    if (!thread->is_new)
        return THREAD_EXISTING;
    return thread->tid == followed->process.pid && !followed->first_facts.has_called_exec
               ? THREAD_FORKED
               : THREAD_NEW;
}

static void track_allocations(struct followed *followed, struct followed_thread *thread)
{
    if (!thread->is_tracked)
        allocation_tracker_add_thread(followed->tracker, thread->ledger.thread,
                                      origin_of(followed, thread));
    thread->is_tracked = true;
    allocation_tracker_touch(followed->tracker, thread->ledger.thread, thread->thread_pointer);
}

/** A coroutine's stack has no end that the sampler could know, so tell it what the walks need. */
static void fit_stack_limit(struct followed *followed, struct followed_thread *thread,
                            const struct snapshot *snapshot, const struct built_stack *built)
{
    /* A limit that suits a handler's stack would cut the one that it interrupted. */
    if (snapshot->range_count > 1 && !followed->wants_other_stacks && !built->needs_bytes)
        return;
    size_t copied = snapshot->ranges[0].size, limit = thread->stack_limit;
    thread->deepest_bytes = MAX(thread->deepest_bytes, built->used_bytes);
    size_t ample =
        MIN(MAX(4 * thread->deepest_bytes, SPARE_STACK_BYTES / 2), SNAPSHOT_MAX_STACK_BYTES);
    if (built->needs_bytes)
        limit = SNAPSHOT_MAX_STACK_BYTES;
    else if (!built->needs_registers &&
             (copied > ample + SPARE_STACK_BYTES || (limit && limit < ample)))
        limit = ample;
    if (limit == thread->stack_limit)
        return;
    thread->stack_limit = limit;
    sampler_request(followed->recording->sampler,
                    (struct request){REQUEST_STACK_LIMIT, thread->tid, limit});
}

static uint32_t walk(struct followed *followed, struct followed_thread *thread,
                     const struct thread_event *look)
{
    const struct snapshot *snapshot = &look->snapshot;
    struct built_stack built = stack_builder_add(followed->recording->builder, followed->space,
                                                 thread->ledger.thread, snapshot);
    fit_stack_limit(followed, thread, snapshot, &built);
    if (built.needs_other_stack && snapshot->range_count == 1 && !followed->wants_other_stacks) {
        followed->wants_other_stacks = true;
        sampler_request(followed->recording->sampler,
                        (struct request){.type = REQUEST_OTHER_STACKS, .id = thread->tid});
    }

    bool lacks_pointer = !thread->thread_pointer && !thread->was_asked &&
                         allocation_tracker_needs_thread_pointer(followed->tracker);
    if (!look->pause_ns && (built.needs_registers || lacks_pointer)) {
        thread->was_asked = true;
        sampler_request(followed->recording->sampler,
                        (struct request){.type = REQUEST_STOP_THREAD, .id = thread->tid});
    }
    return built.stack;
}

static enum thread_state state_of(char state)
{
    switch (state) {
    case 'R':
        return THREAD_RUNNING;
    case 'D':
        return THREAD_DISK_SLEEP;
    case 'T':
    case 't':
        return THREAD_STOPPED;
    case 'Z':
    case 'X':
        return THREAD_EXITED;
    default:
        return THREAD_SLEEPING;
    }
}

static void note_call(struct followed_thread *thread, const struct thread_event *look)
{
    /* After a stop, a timed wait carries on under this name, which says nothing of what it is. */
    if (look->snapshot.syscall.number == SYS_restart_syscall && look->kind == SAMPLE_NONE)
        return;
    if (look->state == 'R')
        thread->syscall.number = SYSCALL_NONE;
    else if (look->snapshot.registers.known)
        thread->syscall = look->snapshot.syscall;
}

static void handle_thread(struct followed *followed, const struct event *event)
{
    const struct thread_event *look = &event->thread;
    struct profile *profile = followed->recording->profile;
    struct followed_thread *thread = find_thread(followed, event->tid);
    if (!thread)
        thread = add_thread(followed, event);
    thread_entry(thread)->name = profile_intern(profile, look->name);
    thread_entry(thread)->state = state_of(look->state);
    thread->totals = look->totals;
    if (look->snapshot.thread_pointer)
        thread->thread_pointer = look->snapshot.thread_pointer;
    note_call(thread, look);
    if (look->pause_ns) {
        thread->stops++;
        quality_add_pause(&followed->recording->quality, look->pause_ns);
    }

    uint32_t stack = PROFILE_NONE;
    if (followed->space) {
        check_program(followed);
        track_allocations(followed, thread);
        if (look->snapshot.range_count)
            stack = walk(followed, thread, look);
    }
    ledger_enter(&thread->ledger, look, stack, event->time_ns);
}

static void close_thread(struct followed *followed, struct followed_thread *thread, int64_t time_ns)
{
    ledger_close(&thread->ledger, time_ns);
    quality_add_thread(&followed->recording->quality, &thread->totals, thread->stops,
                       time_ns - thread->since_ns);
}

static void handle_thread_exit(struct followed *followed, const struct event *event)
{
    struct followed_thread *thread = find_thread(followed, event->tid);
    if (!thread)
        return;
    close_thread(followed, thread, event->time_ns);
    thread_entry(thread)->state = THREAD_EXITED;
    if (thread->is_tracked)
        allocation_tracker_remove_thread(followed->tracker, thread->ledger.thread);

    size_t position = thread - followed->threads.items;
    VEC_SWAP_REMOVE(&followed->threads, position);
    int_map_put(&followed->positions, thread->tid, position);
    int_map_remove(&followed->positions, event->tid);
}

void followed_handle(struct followed *followed, const struct event *event)
{
    if (event->type == EVENT_PROCESS)
        handle_process(followed, event);
    else if (event->type == EVENT_THREAD)
        handle_thread(followed, event);
    else
        handle_thread_exit(followed, event);
}

void followed_step(struct followed *followed, int64_t now_ns)
{
    if (followed->tracker &&
        (followed->is_checked || now_ns - followed->stepped_ns > IDLE_STEP_NS)) {
        check_program(followed);
        allocation_tracker_step(followed->tracker, now_ns);
        followed->stepped_ns = now_ns;
    }
    followed->is_checked = false;
}

bool followed_has_all_stacks(const struct followed *followed)
{
    VEC_FOREACH (thread, &followed->threads) {
        const struct profile_thread *entry = thread_entry(thread);
        if (entry->last_stack == PROFILE_NONE && entry->state == THREAD_RUNNING)
            return false;
    }
    return true;
}

void followed_settle(struct followed *followed, int64_t time_ns)
{
    VEC_FOREACH (thread, &followed->threads)
        ledger_settle(&thread->ledger, time_ns);
}

void followed_end(struct followed *followed, bool alive, int64_t time_ns)
{
    VEC_FOREACH (thread, &followed->threads)
        close_thread(followed, thread, time_ns);
    if (followed->has_facts)
        entry_of(followed)->observed_ns = time_ns - followed->since_ns;
    followed->is_checked = false;
    if (alive)
        check_program(followed);
    if (alive && !followed->process.retired)
        close_tracker(followed, true);
    else
        close_program(followed);
}

void followed_inspect(struct followed *followed)
{
    AUTO_VEC VEC(struct seen_thread) seen = {0};
    VEC_FOREACH (thread, &followed->threads) {
        if (followed->space)
            VEC_PUSH(&seen, (struct seen_thread){thread->ledger.thread, thread->syscall,
                                                 thread->thread_pointer});
    }
    findings_finish(followed->findings, followed->space, seen.items, seen.count);
}

void followed_confirm(struct followed *followed)
{
    findings_confirm(followed->findings, followed->space);
}
