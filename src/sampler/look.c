#include "sampler/look.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "sampler/stack_copy.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"
#include "util/clock.h"
#include "util/random.h"

/* Until a thread has been stopped often enough to tell, its pauses are taken to be typical. */
#define TYPICAL_PAUSE_NS (50 * NS_PER_US)
#define TYPICAL_PAUSE_WEIGHT 16
/* What a thread loses beyond the pause that we can see: getting back onto a core. */
#define RESUME_NS (30 * NS_PER_US)

/** The share of ticks at which @thread can be sampled within the limit on overhead. */
static double affordable_share(const struct session *session, const struct watched_thread *thread)
{
    if (session->options->max_overhead == 0 || !thread->has_snapshot)
        return 1;
    int64_t pause_ns = (thread->paused_ns + TYPICAL_PAUSE_WEIGHT * TYPICAL_PAUSE_NS) /
                       (thread->stops + TYPICAL_PAUSE_WEIGHT);
    return MIN(1, session->options->max_overhead * session->interval_ns / (pause_ns + RESUME_NS));
}

static bool read_call(const struct watched_thread *thread, struct snapshot *snapshot)
{
    char text[256];
    uint64_t sp, pc;
    if (process_read_thread_file(&thread->watch->process, thread->tid, "syscall", text,
                                 sizeof(text)) <= 0 ||
        !proc_parse_syscall(text, &snapshot->syscall, &sp, &pc))
        return false;
    registers_set(&snapshot->registers, REGISTER_SP, sp);
    registers_set(&snapshot->registers, REGISTER_PC, pc);
    /* vfork() keeps its return address in one of these. */
    for (int i = 0; i < SYSCALL_ARGUMENTS && snapshot->syscall.number != SYSCALL_NONE; i++)
        registers_set(&snapshot->registers, arch_thread.argument_registers[i],
                      snapshot->syscall.arguments[i]);
    return true;
}

/** The copy is valid if the thread was not put on a core between the two reads of its count. */
static void read_blocked(struct session *session, struct watched_thread *thread)
{
    int64_t runs = thread->sched.runs;
    struct event event = session_thread_event(thread);
    struct snapshot *snapshot = &event.thread.snapshot;
    if (!read_call(thread, snapshot))
        return;
    stack_copy_find_thread_pointer(thread);
    snapshot->thread_pointer = thread->thread_pointer;
    stack_copy(session, thread, (struct stack_range){0}, snapshot);
    if (!thread_files_read_sched(session, thread) || thread->sched.runs != runs)
        return;

    uint64_t hash = stack_copy_hash(snapshot);
    if (hash == thread->resting_hash)
        snapshot->range_count = 0;
    else
        event.thread.kind = SAMPLE_WAITING;
    event.thread.totals = thread->totals;
    thread->resting_runs = runs;
    thread->resting_hash = hash;
    thread->woken_by_us = false;
    thread->slept_ns = thread->has_snapshot ? session->tick_ns : 0;
    session_send_thread(session, thread, &event);
}

/** A thread that is exiting, is loading a program or works for io_uring has no stack to copy. */
static bool has_user_stack(const struct watched_thread *thread)
{
    return program_id_known(thread->stat.program) &&
           !(thread->stat.flags & (PROC_FLAG_EXITING | PROC_FLAG_IO_WORKER));
}

static bool is_wanted(const struct session *session, const struct watched_thread *thread)
{
    const struct sampler_options *options = session->options;
    return !options->thread_filter_count ||
           options->matches(options->thread_filters, options->thread_filter_count, thread->tid,
                            thread->stat.name);
}

static void pass_over(struct session *session, struct watched_thread *thread, int64_t span_ns)
{
    struct event event = session_thread_event(thread);
    if (thread->stat.state == 'R') {
        event.thread.kind = SAMPLE_MISSED;
        event.thread.span_ns = span_ns;
    } else {
        thread->resting_runs = thread->sched.runs;
    }
    session_send_thread(session, thread, &event);
}

void look_at(struct session *session, struct watched_thread *thread)
{
    if (thread->has_exited || thread->resting_runs == thread->sched.runs ||
        (!session->options->frequency_hz && thread->has_snapshot))
        return;
    if (thread->announced && !thread->woken_by_us)
        thread->active_ns = session->tick_ns;

    /* Skip whatever its state: skipping only stops would bias the wall time towards work. */
    double share = affordable_share(session, thread);
    session->totals.looks++;
    if (share < 1 && random_unit(&session->random) >= share) {
        session->totals.skipped_looks++;
        return;
    }

    /* Only where the delay harms no one: not on the thread's own core, and not within a burst. */
    if (thread->stops && thread->stat.state == 'R' && thread->stat.cpu != sched_getcpu() &&
        session->tick_ns - thread->slept_ns > NS_PER_S && !session->holds.count)
        stack_copy_rehearse(session, thread);

    /* Other threads may have been stopped since the counters were read. */
    if (thread->watch->hot.count + session->watches.count > 2 &&
        !thread_files_read_sched(session, thread))
        return;
    if (!thread_files_read_stat(session, thread))
        return;

    int64_t span_ns = (int64_t)(session->interval_ns / share);
    if (thread->is_held) {
        if (thread->stat.state == 'D') {
            stop_note_blocked(session, thread);
            read_blocked(session, thread);
        }
    } else if (has_user_stack(thread) && thread->stat.state != 'R') {
        read_blocked(session, thread);
    } else if (!has_user_stack(thread) || !is_wanted(session, thread) ||
               !stop_begin(session, thread, span_ns, false)) {
        pass_over(session, thread, span_ns);
    }
}

static bool reads_a_pipe(const struct watched_thread *thread, const struct syscall_state *call)
{
    char path[48];
    struct stat file;
    snprintf(path, sizeof(path), "%d/fd/%d", thread->tid, (int)call->arguments[0]);
    return call->number == SYS_read && fstatat(thread->watch->task_fd, path, &file, 0) == 0 &&
           S_ISFIFO(file.st_mode);
}

static bool can_stop_unnoticed(const struct watched_thread *thread)
{
    struct snapshot now = {0};
    if (thread->stat.state == 'T')
        return true;
    return thread->stat.state == 'S' && read_call(thread, &now) &&
           (arch_thread.syscall_traits(now.syscall.number) & SYSCALL_RESUMES ||
            reads_a_pipe(thread, &now.syscall));
}

void look_closer(struct session *session, struct watched_thread *thread)
{
    if (!thread->is_held && !thread->has_exited && is_wanted(session, thread) &&
        can_stop_unnoticed(thread) && thread_files_read_sched(session, thread) &&
        thread->resting_runs == thread->sched.runs)
        stop_begin(session, thread, 0, true);
}
