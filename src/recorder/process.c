#include "recorder/process.h"

#include <limits.h>

#include "proc/cgroup.h"
#include "proc/command_line.h"
#include "profile/thread_filter.h"
#include "recorder/memory_gauge.h"
#include "util/clock.h"

/** For this long after a thread's exit, samples of its allocations may still come. */
#define LINGER_NS NS_PER_S

struct recorder_process {
    struct recording *recording;
    struct process process;
    struct sample_process sampled;
    bool has_facts, in_own_namespace;
    struct process_event first_facts, facts;
    int64_t since_ns, facts_ns;
    int64_t alive_ns; /* when it was last found to have memory */
    int64_t period_start_cpu_ns;
    char *command_line;      /* the last that could be read, or NULL */
    struct program *program; /* NULL while there is none to read */

    thread_list threads;
    struct int_map positions; /* in `threads`, by tid */
    thread_list exited;       /* that linger, in order of exit */
    struct int_map by_ns_tid; /* the `sampled` of both kinds */

    struct cgroup cpu_group;
    struct waiters waiters;
};

/** An exit comes unannounced and takes the command line along, so it is read all along. */
static void read_command_line(struct recorder_process *target)
{
    /* It outlasts exec, unlike what the program reads through the same handle. */
    struct process process = target->process;
    process.retired = false;
    char *line = command_line_read(&process);
    if (!line)
        return;
    free(target->command_line);
    target->sampled.figures.command_line = target->command_line = line;
}

struct recorder_process *recorder_process_new(struct recording *recording, pid_t pid, bool is_root)
{
    struct recorder_process *target = MEM_NEW(struct recorder_process);
    *target = (struct recorder_process){
        .recording = recording,
        .process = {.pid = pid, .dir_fd = -1},
        .sampled = stream_new_process(&recording->stream),
        .waiters = {recording, &target->process, &target->sampled, &target->threads,
                    &target->positions, .program = &target->program},
    };
    error_free(process_open(pid, &target->process));

    char host[HOST_NAME_MAX + 1] = "";
    pid_t ns_pid = process_ns_tid(&target->process, pid);
    struct profile_process *figures = &target->sampled.figures;
    if (gethostname(host, sizeof(host)) == 0)
        figures->host = catalog_intern(recording->stream.catalog, host);
    figures->pid = pid;
    figures->ns_pid = ns_pid > 0 ? ns_pid : PROFILE_UNKNOWN;
    figures->generation = figures->has_exited = 0;
    figures->is_chosen = is_root;
    /* The sampler tells this too, but a period may end before it does. */
    struct proc_stat stat;
    if (process_read_stat(&target->process, pid, &stat))
        figures->start_ticks = (int64_t)stat.start_ticks;
    target->in_own_namespace = ns_pid != pid;
    cgroup_open(&target->process, "cpu", &target->cpu_group);
    cgroup_mark(&target->cpu_group);
    stream_send_process(&recording->stream, &target->sampled);
    read_command_line(target);
    return target;
}

void recorder_process_free(struct recorder_process *target)
{
    if (target->program)
        program_free(target->program);
    VEC_FOREACH (thread, &target->threads)
        recorder_thread_free(*thread);
    VEC_FOREACH (thread, &target->exited)
        recorder_thread_free(*thread);
    VEC_FREE(&target->threads);
    VEC_FREE(&target->exited);
    int_map_free(&target->positions);
    int_map_free(&target->by_ns_tid);
    cgroup_free(&target->cpu_group);
    waiters_free(&target->waiters);
    process_close(&target->process);
    free(target->command_line);
    free(target);
}

static void open_program(struct recorder_process *target, uint32_t serial,
                         const struct program_id *id, bool has_just_called_exec)
{
    struct program_host host = {
        target->recording,    &target->process,
        &target->sampled,     &target->by_ns_tid,
        has_just_called_exec, has_just_called_exec || target->first_facts.is_new};
    target->program = program_open(&host, serial, id);
}

static void close_program(struct recorder_process *target, enum program_ending ending)
{
    if (!target->program)
        return;
    program_finish(target->program, ending);
    program_free(TAKE(target->program));
    VEC_FOREACH (thread, &target->threads)
        (*thread)->in_program = (struct program_thread){0};
}

void recorder_process_open_files(struct recorder_process *target)
{
    open_program(target, FIRST_PROGRAM_SERIAL, NULL, false);
    /* One that is in the middle of exec has yet to begin its first program. */
    if (target->process.retired)
        close_program(target, PROGRAM_REPLACED);
}

const struct process_event *recorder_process_first_facts(const struct recorder_process *target)
{
    return &target->first_facts;
}

const struct process_event *recorder_process_last_facts(const struct recorder_process *target)
{
    return &target->facts;
}

/** Something that is new has lived at least as long as it has run. */
static int64_t born_ns(const struct recorder_process *target, int64_t seen_ns, int64_t run_ns)
{
    return MAX(seen_ns - run_ns, target->recording->start_ns);
}

static void handle_facts(struct recorder_process *target, const struct event *event)
{
    const struct process_event *facts = &event->process;
    struct profile_process *figures = &target->sampled.figures;
    bool is_first = !target->has_facts;
    if (is_first) {
        target->has_facts = true;
        target->since_ns = facts->is_new ? born_ns(target, event->time_ns, facts->cpu_ns)
                                         : target->recording->start_ns;
        target->first_facts = *facts;
        if (facts->is_new)
            target->first_facts.cpu_ns = target->first_facts.children_cpu_ns = 0;
        target->period_start_cpu_ns = target->first_facts.cpu_ns;
        figures->start_ticks = facts->start_ticks;
        figures->name = target->facts.name;
    }
    /* Only by running can it have changed its title. */
    if (facts->rss_bytes && (facts->cpu_ns != target->facts.cpu_ns ||
                             facts->program_serial != target->facts.program_serial))
        read_command_line(target);
    target->facts = *facts;
    target->facts_ns = event->time_ns;
    if (facts->rss_bytes)
        target->alive_ns = MAX(target->alive_ns, event->time_ns);

    bool opens = program_id_known(facts->program) &&
                 (!target->program || program_is_replaced(target->program, facts, is_first));
    if (target->program && !opens) {
        program_measure_memory(target->program, facts);
        return;
    }
    /* This reading is older than anything that we do to the new program. */
    struct memory_gauge plain = memory_gauge_open(&target->process, figures);
    memory_gauge_enter_rss(&plain, facts->rss_bytes, 0);
    if (opens) {
        figures->generation += target->program != NULL;
        close_program(target, PROGRAM_REPLACED);
        figures->heap_end_bytes = PROFILE_UNKNOWN;
        open_program(target, facts->program_serial, &facts->program,
                     figures->generation || (facts->is_new && facts->has_called_exec));
    }
}

static struct recorder_thread *add_thread(struct recorder_process *target,
                                          const struct event *event)
{
    int64_t since_ns = event->thread.is_new
                           ? born_ns(target, event->time_ns, event->thread.totals.run_ns)
                           : target->since_ns;
    pid_t ns_tid =
        target->in_own_namespace ? process_ns_tid(&target->process, event->tid) : event->tid;
    struct recorder_thread *thread =
        recorder_thread_new(target->recording, &target->sampled, event, ns_tid, since_ns);
    int_map_put(&target->positions, event->tid, target->threads.count);
    int_map_put(&target->by_ns_tid, thread->sampled.figures.ns_tid, (uintptr_t)&thread->sampled);
    return *VEC_PUSH(&target->threads, thread);
}

static enum thread_origin origin_of(const struct recorder_process *target,
                                    const struct recorder_thread *thread)
{
    if (target->sampled.figures.generation)
        return THREAD_NEW;
    if (!thread->is_new)
        return THREAD_EXISTING;
    return thread->tid == target->process.pid && !target->first_facts.has_called_exec
               ? THREAD_FORKED
               : THREAD_NEW;
}

static void remove_thread(struct recorder_process *target, size_t position, int64_t time_ns)
{
    struct recorder_thread *thread = target->threads.items[position];
    recorder_thread_end(thread, time_ns);
    if (target->program)
        program_remove_thread(target->program, &thread->sampled);
    thread->sampled.figures.state = THREAD_EXITED;
    stream_send_thread(&target->recording->stream, &thread->sampled);
    stream_free_thread(&target->recording->stream, &thread->sampled);
    VEC_PUSH(&target->exited, thread);

    VEC_SWAP_REMOVE(&target->threads, position);
    int_map_put(&target->positions, target->threads.items[position]->tid, position);
    int_map_remove(&target->positions, thread->tid);
}

void recorder_process_handle(struct recorder_process *target, const struct event *event)
{
    uint64_t position = 0;
    bool is_known = int_map_get(&target->positions, event->tid, &position);
    if (event->type == EVENT_PROCESS) {
        handle_facts(target, event);
    } else if (event->type == EVENT_THREAD) {
        struct recorder_thread *thread =
            is_known ? target->threads.items[position] : add_thread(target, event);
        recorder_thread_handle(thread, target->program, origin_of(target, thread), event);
        target->waiters.has_unexamined |= wait_timer_needs_lock(&thread->timer, &thread->call);
        if (event->thread.snapshot.range_count)
            target->alive_ns = MAX(target->alive_ns, event->time_ns);
    } else if (is_known) {
        remove_thread(target, position, event->time_ns);
    }
}

static void forget_exited(struct recorder_process *target, int64_t before_ns)
{
    size_t count = 0;
    for (; count < target->exited.count && target->exited.items[count]->ended_ns < before_ns;
         count++) {
        struct recorder_thread *thread = target->exited.items[count];
        uint64_t ns_tid = thread->sampled.figures.ns_tid;
        if (int_map_pointer(&target->by_ns_tid, ns_tid) == &thread->sampled)
            int_map_remove(&target->by_ns_tid, ns_tid);
        recorder_thread_free(thread);
    }
    if (count) {
        target->exited.count -= count;
        memmove(target->exited.items, target->exited.items + count,
                target->exited.count * sizeof(void *));
    }
}

void recorder_process_step(struct recorder_process *target, int64_t now_ns)
{
    if (target->program)
        program_step(target->program, now_ns);
    forget_exited(target, now_ns - LINGER_NS);
}

static bool is_chosen(const struct recorder_process *target, const struct profile_thread *thread)
{
    const struct sampler_options *options = target->recording->sampling;
    return !options->thread_filter_count ||
           thread_filter_keeps(options->thread_filters, options->thread_filter_count, thread);
}

struct waiters *recorder_process_waiters(struct recorder_process *target)
{
    return &target->waiters;
}

void recorder_process_read(const struct recorder_process *target, bool with_threads,
                           struct readings *readings)
{
    const struct profile_process *figures = &target->sampled.figures;
    if (!target->has_facts && !figures->has_exited)
        return;
    VEC_PUSH(&readings->processes,
             (struct process_reading){
                 target->sampled.id, figures->pid, target->facts_ns,
                 target->facts.cpu_ns - target->first_facts.cpu_ns, figures->rss_end_bytes,
                 figures->has_exited, target->waiters.deadlocked_tid, figures->alloc_unavailable,
                 target->program ? program_hidden_locks(target->program) : NULL});
    const thread_list *lists[] = {&target->threads, &target->exited};
    for (size_t i = 0; with_threads && i < ARRAY_SIZE(lists); i++) {
        VEC_FOREACH (thread, lists[i]) {
            if (is_chosen(target, &(*thread)->sampled.figures))
                VEC_PUSH(&readings->threads, recorder_thread_read(*thread, readings->time_ns));
        }
    }
}

void recorder_process_note_troubles(const struct recorder_process *target)
{
    if (target->program)
        program_note_troubles(target->program, true);
}

struct site_status recorder_process_site_status(const struct recorder_process *target)
{
    return target->program ? program_site_status(target->program) : (struct site_status){0};
}

bool recorder_process_is_captured(const struct recorder_process *target)
{
    VEC_FOREACH (thread, &target->threads) {
        if (!recorder_thread_is_captured(*thread))
            return false;
    }
    return true;
}

void recorder_process_mark_command(struct recorder_process *target)
{
    target->sampled.figures.is_chosen = CHOSEN_AS_COMMAND;
}

static void send_figures(struct recorder_process *target, int64_t time_ns)
{
    struct stream *stream = &target->recording->stream;
    struct profile_process *figures = &target->sampled.figures;
    if (target->has_facts) {
        figures->observed_ns = time_ns - MAX(target->since_ns, stream->period_start_ns);
        figures->first_seen_ns = MAX(target->since_ns - stream->period_start_ns, 0);
        figures->last_seen_ns = MAX(time_ns - stream->period_start_ns, 0);
        figures->exit_lag_ns =
            figures->has_exited ? MAX(time_ns - MAX(target->alive_ns, target->since_ns), 0) : 0;
        figures->cpu_ns = target->facts.cpu_ns - target->period_start_cpu_ns;
    }
    int64_t throttled_ns = cgroup_throttled_ns(&target->cpu_group);
    figures->throttled_ns = throttled_ns >= 0 ? throttled_ns : PROFILE_UNKNOWN;
    stream_send_process(stream, &target->sampled);
}

/** One that rests gives no events, though its runtime may have come to know it meanwhile. */
static void name_nameless_threads(struct recorder_process *target, int64_t time_ns)
{
    VEC_FOREACH (thread, &target->threads) {
        if (target->program && !(*thread)->runtime_name)
            recorder_thread_update_name(*thread, target->program, time_ns);
    }
}

void recorder_process_end_period(struct recorder_process *target, int64_t time_ns)
{
    name_nameless_threads(target, time_ns);
    VEC_FOREACH (thread, &target->threads)
        recorder_thread_end_period(*thread, time_ns);
    send_figures(target, time_ns);
}

void recorder_process_begin_period(struct recorder_process *target)
{
    struct profile_process *figures = &target->sampled.figures;
    target->period_start_cpu_ns = target->facts.cpu_ns;
    figures->rss_start_bytes = figures->rss_peak_bytes = figures->rss_end_bytes;
    figures->heap_start_bytes = figures->heap_end_bytes;
    if (profile_known(figures->alloc_site_samples))
        figures->alloc_site_samples = 0;
    cgroup_mark(&target->cpu_group);
    stream_send_process(&target->recording->stream, &target->sampled);
}

/** Without a reason, a process that was gone at once would get advice to do what has been done. */
static void explain_unread_sites(struct recorder_process *target)
{
    const struct site_options *options = &target->recording->allocation->sites;
    struct profile_process *figures = &target->sampled.figures;
    if (figures->sites_unavailable || profile_known(figures->alloc_site_samples) ||
        !(options->probe || options->is_preloaded))
        return;
    struct finding why = {.kind = options->probe ? FINDING_SITES_NOT_PROBED
                                                 : FINDING_SITES_NOT_PRELOADED};
    figures->sites_unavailable =
        finding_pool_add(&target->recording->stream.catalog->findings, &why);
}

void recorder_process_end(struct recorder_process *target, bool alive, int64_t time_ns)
{
    if (alive && target->program && program_is_running(target->program))
        program_finish(target->program, PROGRAM_RUNS_ON);
    else
        close_program(target, PROGRAM_EXITED);
    if (alive)
        read_command_line(target);
    target->sampled.figures.has_exited = !alive;
    explain_unread_sites(target);
    name_nameless_threads(target, time_ns);
    VEC_FOREACH (thread, &target->threads) {
        recorder_thread_end(*thread, time_ns);
        stream_send_thread(&target->recording->stream, &(*thread)->sampled);
    }
    send_figures(target, time_ns);
}

struct profile_process *recorder_process_entry(const struct recorder_process *target,
                                               const struct sum *sum)
{
    uint32_t index = sum_process_index(sum, &target->sampled);
    return index == PROFILE_NONE ? NULL : &sum->profile->processes.items[index];
}
