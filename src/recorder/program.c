#include "recorder/program.h"

#include "inspect/calls.h"
#include "recorder/memory_gauge.h"
#include "util/clock.h"

struct program {
    struct program_host host;
    uint32_t serial;
    struct program_id id;
    struct program_mark mark;
    struct address_space *space;
    struct readers *readers;
    struct sample_thread *gil_holder; /* the last that was seen with it, or NULL */
    struct allocation_tracker *tracker;
    struct memory_gauge gauge;
    int64_t measured_cpu_ns; /* of the process, when its heap was last read */
    struct planner planner;
    uint64_t planned_version; /* of the space */
    bool is_checked;          /* against the process, in this batch of events */
    int64_t stepped_ns;
    const char *ownerless_locks; /* a runtime that has such, or NULL */
};

static void send_plan(const struct program *program, pid_t tid, const struct capture_plan *plan)
{
    sampler_request(
        program->host.recording->sampler,
        (struct request){REQUEST_PLAN, program->host.process->pid, tid, program->serial, *plan});
}

/** A runtime can come with any library that is loaded. */
static void plan_for_runtimes(struct program *program)
{
    uint64_t version = address_space_version(program->space);
    if (!readers_update(program->readers, clock_now_ns()) && version == program->planned_version &&
        !program->planner.awaits_runtime)
        return;
    program->planned_version = version;
    struct runtime_list runtimes = runtimes_in_space(program->space);
    program->host.sampled->figures.managed_heap = runtimes_managed_heap(&runtimes);
    RUNTIME_FOREACH (runtime, &runtimes) {
        if (runtime->locks.are_semaphores)
            program->ownerless_locks = runtime->name;
    }
    if (planner_set_runtimes(&program->planner, &runtimes, program->space, program->readers))
        send_plan(program, 0, &program->planner.plan);
}

static void measure_heap(struct program *program)
{
    if (program->host.recording->frequency_hz)
        memory_gauge_read_heap(&program->gauge, program->space);
}

struct program *program_open(const struct program_host *host, uint32_t serial,
                             const struct program_id *id)
{
    struct recording *recording = host->recording;
    struct program *program = MEM_NEW(struct program);
    host->process->retired = false;
    *program = (struct program){*host, serial, .mark = program_mark_take(host->process)};
    program_mark_keep(&program->mark);
    program->id = id ? *id : program->mark.id;
    host->process->retired =
        !program_id_known(program->id) || !program_id_equal(program->id, program->mark.id);
    program->gauge = memory_gauge_open(host->process, &host->sampled->figures);
    program->gauge.from_zero = host->has_just_called_exec;
    program->measured_cpu_ns = PROFILE_UNKNOWN;
    memory_gauge_begin_reads(&program->gauge);
    program->space = address_space_new(host->process, recording->cache);
    program->readers = readers_new(program->space, &recording->stream);
    plan_for_runtimes(program);
    program->tracker = allocation_tracker_new(&(struct allocation_context){
        .stream = &recording->stream,
        .sampled = host->sampled,
        .threads_by_ns_tid = host->threads_by_ns_tid,
        .reported_ns = &recording->reported_ns,
        .space = program->space,
        .readers = program->readers,
        .builder = recording->builder,
        .options = recording->allocation,
        .frequency_hz = recording->frequency_hz,
        .is_new = host->has_just_called_exec,
        .has_just_begun = host->has_just_begun,
    });
    allocation_tracker_step(program->tracker, clock_now_ns());
    measure_heap(program);
    /* A program that is starting maps in far more by itself. */
    if (!host->has_just_called_exec)
        memory_gauge_end_reads(&program->gauge);
    return program;
}

/** A process that ends while its runtime is starting has no frames to miss. */
void program_note_troubles(const struct program *program, bool alive)
{
    struct reader_status statuses[RUNTIME_MAX_COUNT];
    for (size_t i = readers_list(program->readers, statuses); i-- > 0;) {
        if (!statuses[i].trouble || !(alive || statuses[i].has_persisted))
            continue;
        struct finding trouble = readers_trouble(&statuses[i]);
        stream_note(&program->host.recording->stream, &trouble);
    }
}

void program_finish(struct program *program, enum program_ending ending)
{
    bool alive = ending == PROGRAM_RUNS_ON;
    program_note_troubles(program, alive);
    program->host.process->retired |= !alive;
    allocation_tracker_finish(program->tracker, ending, clock_now_ns());
    allocation_tracker_free(TAKE(program->tracker));
}

void program_free(struct program *program)
{
    if (program->tracker)
        allocation_tracker_free(program->tracker);
    memory_gauge_close(&program->gauge);
    readers_free(program->readers);
    stack_builder_leave(program->host.recording->builder, program->space);
    address_space_free(program->space);
    program_mark_close(&program->mark);
    free(program);
}

bool program_is_running(struct program *program)
{
    struct process *process = program->host.process;
    process->retired = process->retired || !program_mark_holds(&program->mark, process);
    if (!process->retired) {
        address_space_update(program->space);
        plan_for_runtimes(program);
    }
    program->is_checked = true;
    return !process->retired;
}

bool program_is_replaced(struct program *program, const struct process_event *facts, bool is_first)
{
    if (facts->program_serial != program->serial || !program_id_equal(facts->program, program->id))
        return true;
    /* We may have opened it before the sampler did, with an exec in between. */
    if (!is_first || program_mark_holds(&program->mark, program->host.process))
        return false;
    AUTO(program_mark_close) struct program_mark now = program_mark_take(program->host.process);
    return program_id_equal(now.id, facts->program);
}

struct site_status program_site_status(const struct program *program)
{
    return program->tracker ? allocation_tracker_site_status(program->tracker)
                            : (struct site_status){0};
}

void program_measure_memory(struct program *program, const struct process_event *facts)
{
    /* A footprint can grow fast, so it goes with a reading of the same moment. */
    int64_t footprint =
        program->tracker ? allocation_tracker_measure_footprint(program->tracker) : 0;
    int64_t rss_bytes = footprint ? process_residence(program->host.process).rss_bytes : 0;
    memory_gauge_enter_rss(&program->gauge, rss_bytes ?: facts->rss_bytes, footprint);
    if (facts->cpu_ns != program->measured_cpu_ns)
        measure_heap(program);
    program->measured_cpu_ns = facts->cpu_ns;
}

const char *program_hidden_locks(const struct program *program)
{
    const struct runtime *runtime = readers_hidden_locks(program->readers);
    return runtime ? runtime->name : program->ownerless_locks;
}

struct readers *program_readers(const struct program *program)
{
    return program->readers;
}

struct address_space *program_space(const struct program *program)
{
    return program->space;
}

/** Snapshots can be older than an exec, after which the mappings would give them wrong names. */
static void check_once(struct program *program)
{
    if (!program->is_checked)
        program_is_running(program);
}

static struct sample_stack *walk(struct program *program, struct program_thread *thread, pid_t tid,
                                 const struct thread_event *update)
{
    struct walk_outcome outcome = {
        .snapshot = &update->snapshot,
        .plan_serial = update->plan_serial,
        .was_stopped = update->pause_ns != 0,
        .lacks_thread_pointer =
            !thread->thread_pointer && (program->planner.plan.list.from ||
                                        allocation_tracker_needs_thread_pointer(program->tracker)),
        .lacks_call = update->state == 'T' && call_is_hidden_by_stop(),
        .built = stack_builder_add(program->host.recording->builder, program->space,
                                   program->readers, &update->snapshot),
    };
    struct capture_plan plan;
    if (planner_revise_program(&program->planner, &outcome))
        send_plan(program, 0, &program->planner.plan);
    if (planner_revise_thread(&program->planner, &thread->planner, &outcome, &plan))
        send_plan(program, tid, &plan);
    return outcome.built.stack;
}

/** Threads are seen at different moments, and only one may be shown to hold it. */
static void note_gil(struct program *program, struct sample_thread *sampled,
                     const struct snapshot *snapshot)
{
    sampled->figures.holds_gil = readers_hold_global_lock(program->readers, snapshot);
    if (sampled->figures.holds_gil <= 0 || program->gil_holder == sampled)
        return;
    if (program->gil_holder)
        program->gil_holder->figures.holds_gil = 0;
    program->gil_holder = sampled;
}

struct sample_stack *program_enter(struct program *program, struct program_thread *thread,
                                   struct sample_thread *sampled, enum thread_origin origin,
                                   const struct thread_event *update)
{
    check_once(program);
    if (update->snapshot.thread_pointer)
        thread->thread_pointer = update->snapshot.thread_pointer;
    if (update->plan_serial >= thread->planner.awaited_serial)
        thread->planner.awaited_serial = 0;
    allocation_tracker_touch(program->tracker, sampled, origin, thread->thread_pointer);
    if (update->snapshot.range_count)
        note_gil(program, sampled, &update->snapshot);
    struct sample_stack *stack = update->snapshot.range_count
                                     ? walk(program, thread, (pid_t)sampled->figures.tid, update)
                                     : NULL;
    return stack_builder_amend(program->host.recording->builder, stack,
                               update->replaces ? sampled->last_stack : NULL, &update->snapshot);
}

char *program_thread_name(struct program *program, const struct program_thread *thread,
                          const struct sample_thread *sampled)
{
    struct libc_thread known = {(pid_t)sampled->figures.ns_tid, thread->thread_pointer,
                                sampled->figures.name};
    return readers_thread_name(program->readers, &known);
}

void program_choose_thread(struct program *program, struct program_thread *thread, pid_t tid)
{
    struct capture_plan plan;
    if (planner_choose_thread(&program->planner, &thread->planner, &plan))
        send_plan(program, tid, &plan);
}

void program_remove_thread(struct program *program, struct sample_thread *sampled)
{
    if (program->gil_holder == sampled)
        program->gil_holder = NULL;
    sampled->figures.holds_gil = MIN(sampled->figures.holds_gil, 0);
    allocation_tracker_remove_thread(program->tracker, sampled);
}

void program_step(struct program *program, int64_t now_ns)
{
    if (program->is_checked ||
        now_ns - program->stepped_ns > program->host.recording->idle_step_ns) {
        check_once(program);
        allocation_tracker_step(program->tracker, now_ns);
        program->stepped_ns = now_ns;
    }
    program->is_checked = false;
}
