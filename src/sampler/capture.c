#include "sampler/capture.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sampler/kernel_stack.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"
#include "util/random.h"

/** The copy is valid if the thread was not put on a core between the two reads of its count. */
static void read_blocked(struct session *session, struct sampler_thread *thread)
{
    int64_t runs = thread->sched.runs;
    struct event event = outbox_thread_event(thread);
    struct snapshot *snapshot = &event.thread.snapshot;
    event.thread.replaces = thread->is_stale && (thread_rests(thread) || thread->woken_by_us ||
                                                 session_is_single_pass(session));
    if (!thread_files_read_call(thread, snapshot))
        return;
    snapshot->thread_pointer = thread_files_find_pointer(thread);
    stack_copy(session->copier, thread_stack_source(thread), (struct stack_range){0}, snapshot);
    struct kernel_stack kernel;
    if (session->options->wants_kernel_frames)
        kernel_stack_read(&kernel, thread, snapshot);
    if (!thread_files_read_sched(thread) || thread->sched.runs != runs)
        return;

    uint64_t user_hash = stack_copy_hash(session->copier, snapshot);
    uint64_t hash = kernel_stack_hash(user_hash, snapshot);
    if (hash == thread->resting_hash) {
        snapshot_drop_memory(snapshot);
    } else if (user_hash == thread->resting_hash) {
        /* A stop gave this user stack, with registers that we lack. Add only the kernel's. */
        snapshot->range_count = 0;
        event.thread.replaces = true;
    } else {
        event.thread.kind = SAMPLE_WAITING;
    }
    event.thread.totals = thread->totals;
    if (!thread_rests(thread))
        thread->slept_ns = thread->has_snapshot ? session->ticker.tick_ns : 0;
    thread->resting_runs = runs;
    thread->resting_hash = hash;
    thread->moved_after_ns = 0;
    thread->woken_by_us = thread->is_stale = false;
    outbox_send_thread(&session->outbox, thread, &event);
}

/** A thread that is exiting, is loading a program or works for io_uring has no stack to copy. */
static bool has_user_stack(const struct sampler_thread *thread)
{
    return program_id_known(thread->stat.program) &&
           !(thread->stat.flags & (PROC_FLAG_EXITING | PROC_FLAG_IO_WORKER));
}

static bool may_be_stopped(const struct session *session, const struct sampler_thread *thread)
{
    const struct sampler_options *options = session->options;
    return !options->thread_filter_count ||
           options->matches(options->thread_filters, options->thread_filter_count, thread->tid,
                            thread->stat.name);
}

static void pass_over(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    struct event event = outbox_thread_event(thread);
    if (thread->stat.state == 'R') {
        event.thread.kind = SAMPLE_MISSED;
        event.thread.period_ns = period_ns;
    } else {
        thread->resting_runs = thread->sched.runs;
    }
    thread->moved_after_ns = 0;
    thread->is_stale = false;
    outbox_send_thread(&session->outbox, thread, &event);
}

/** The share of ticks at which @thread can be captured within the limit on overhead. */
static double affordable_share(const struct session *session, const struct sampler_thread *thread)
{
    double limit = session->options->max_overhead;
    if (limit == 0 || !thread->has_snapshot || session_is_single_pass(session))
        return 1;
    return verdict_affordable_share(limit, session->ticker.interval_ns, thread->stops,
                                    thread->paused_ns);
}

static bool is_due(const struct session *session, const struct sampler_thread *thread)
{
    if (thread->has_exited)
        return false;
    return thread->is_stale ||
           !(thread_rests(thread) || (session_is_single_pass(session) && thread->has_snapshot));
}

void capture_thread(struct session *session, struct sampler_thread *thread)
{
    struct ticker *ticker = &session->ticker;
    if (!is_due(session, thread))
        return;
    if (thread->announced && !thread->woken_by_us && !thread_rests(thread))
        thread->active_ns = ticker->tick_ns;
    if (!thread->moved_after_ns)
        thread->moved_after_ns = ticker->previous_ns;

    /* Skip whatever its state: skipping only stops would bias the wall time towards work. */
    double share = affordable_share(session, thread);
    session->captures++;
    if (share < 1 && random_unit(&ticker->random) >= share) {
        session->skipped_captures++;
        return;
    }

    /* Only where the delay harms no one: not on the thread's own core, and not within a burst. */
    if (thread->stops && thread->stat.state == 'R' && thread->stat.cpu != sched_getcpu() &&
        ticker->tick_ns - thread->slept_ns > NS_PER_S && !session->stops.pending.count)
        stack_copy_rehearse(session->copier, thread_stack_source(thread));

    /* Other threads may have been stopped since the counters were read. */
    if (thread->owner->hot.count + session->table.processes.count > 2 &&
        !thread_files_read_sched(thread))
        return;
    if (!thread_files_read_stat(thread))
        return;

    int64_t period_ns = (int64_t)(ticker->interval_ns / share);
    if (thread->is_stopping) {
        if (thread->stat.state == 'D') {
            stop_note_blocked(session, thread);
            read_blocked(session, thread);
        }
    } else if (has_user_stack(thread) && thread->stat.state != 'R') {
        read_blocked(session, thread);
    } else if (!has_user_stack(thread) || !may_be_stopped(session, thread) ||
               !stop_begin(session, thread, period_ns)) {
        pass_over(session, thread, period_ns);
    }
}

static bool reads_a_pipe(const struct sampler_thread *thread, const struct syscall_state *call)
{
    char path[48];
    struct stat file;
    snprintf(path, sizeof(path), "%d/fd/%d", thread->tid, (int)call->arguments[0]);
    return call->number == SYS_read && fstatat(thread->owner->task_fd, path, &file, 0) == 0 &&
           S_ISFIFO(file.st_mode);
}

static bool can_stop_unnoticed(const struct sampler_thread *thread)
{
    struct snapshot now = {0};
    if (thread->stat.state == 'T')
        return true;
    return thread->stat.state == 'S' && thread_files_read_call(thread, &now) &&
           (arch_thread.syscall_traits(now.syscall.number) & SYSCALL_RESUMES ||
            reads_a_pipe(thread, &now.syscall));
}

/** Stop @thread if it is still blocked, and in a way that a stop leaves alone. */
static bool fetch_registers(struct session *session, struct sampler_thread *thread)
{
    return !thread->is_stopping && !thread->has_exited && may_be_stopped(session, thread) &&
           can_stop_unnoticed(thread) && thread_files_read_sched(thread) && thread_rests(thread) &&
           stop_begin_for_registers(session, thread);
}

/** A running thread gives a new snapshot at the next tick anyway, except in a single pass. */
static void compare_plans(const struct session *session, struct sampler_thread *thread,
                          const struct capture_plan *plan)
{
    bool snapshot_lasts =
        session_is_single_pass(session) ? thread->has_snapshot : thread->resting_hash != 0;
    if (snapshot_lasts && plan_copies_more(plan, thread_plan(thread))) {
        thread->is_stale = true;
        thread_make_hot(thread);
    }
}

static void adopt_for_thread(struct session *session, struct sampler_thread *thread,
                             const struct capture_plan *plan)
{
    compare_plans(session, thread, plan);
    if (!thread->plan)
        thread->plan = MEM_NEW(struct capture_plan);
    *thread->plan = *plan;
    /* The tool may wait for an answer, so it gets one even if there will be no snapshot. */
    if (!(plan->wants_registers && fetch_registers(session, thread)) && !thread->is_stale &&
        session_is_single_pass(session))
        outbox_send_totals(&session->outbox, thread);
}

void capture_adopt_plan(struct session *session, const struct request *request)
{
    struct sampler_thread *thread = thread_table_find_thread(&session->table, request->tid);
    struct sampler_process *process =
        thread ? thread->owner : thread_table_find_process(&session->table, request->pid);
    if (!process || process->process.pid != request->pid ||
        process->facts.program_serial != request->program_serial)
        return;
    if (thread) {
        adopt_for_thread(session, thread, &request->plan);
    } else if (!request->tid) {
        VEC_FOREACH (each, &process->threads) {
            if (!(*each)->plan)
                compare_plans(session, *each, &request->plan);
        }
        process->plan = request->plan;
    }
}
