#include "sampler/capture.h"

#include "sampler/blocked.h"
#include "sampler/running.h"
#include "sampler/stop.h"
#include "sampler/task_clock.h"
#include "sampler/thread_files.h"
#include "util/random.h"

/** A thread that is exiting, is loading a program or works for io_uring has no stack to copy. */
static bool has_user_stack(const struct sampler_thread *thread)
{
    return program_id_known(thread->stat.program) &&
           !(thread->stat.flags & (PROC_FLAG_EXITING | PROC_FLAG_IO_WORKER));
}

static bool is_chosen(const struct session *session, const struct sampler_thread *thread)
{
    const struct sampler_options *options = session->options;
    return !options->thread_filter_count || thread_plan(thread)->is_chosen ||
           options->matches(options->thread_filters, options->thread_filter_count, thread->tid,
                            thread->stat.name);
}

static void pass_over(struct session *session, struct sampler_thread *thread, int64_t period_ns)
{
    if (thread->stat.state == 'R') {
        running_pass_over(session, thread, period_ns);
        return;
    }
    thread->resting_runs = thread->sched.runs;
    thread->moved_after_ns = 0;
    thread->is_stale = false;
    outbox_send_totals(&session->outbox, thread);
}

static bool is_due(const struct session *session, const struct sampler_thread *thread)
{
    if (thread->has_exited || thread->is_stale)
        return !thread->has_exited;
    return !thread_is_passed(thread) && !thread_rests(thread) &&
           !(session_is_single_pass(session) && thread->has_snapshot);
}

static void capture_blocked(struct session *session, struct sampler_thread *thread, bool has_run)
{
    if (thread->is_stopping)
        stop_note_blocked(session, thread);
    if (!session_has_one_hot_thread(session, thread->owner) && !thread_files_read_sched(thread))
        return;
    blocked_read(session, thread);
    if (has_run && session->clocks->serves_all && is_chosen(session, thread))
        running_wind_clock(session, thread);
}

void capture_thread(struct session *session, struct sampler_thread *thread)
{
    struct ticker *ticker = &session->ticker;
    task_clock_drain(session->clocks, thread);
    if (!is_due(session, thread))
        return;
    bool has_run = thread->announced && !thread->waking.state && !thread_rests(thread);
    if (has_run)
        thread->active_ns = ticker->tick_ns;
    if (!thread->moved_after_ns)
        thread->moved_after_ns = ticker->previous_ns;

    /* Skip whatever its state: skipping only interrupts would bias the wall time towards work. */
    double share = 1;
    if (!running_is_clocked(session, thread)) {
        share = running_affordable_share(session, thread);
        session->captures++;
    }
    if (share < 1 && random_unit(&ticker->random) >= share) {
        session->skipped_captures++;
        return;
    }

    if (!thread_files_read_stat(thread) || (thread->is_stopping && thread->stat.state != 'D'))
        return;
    int64_t period_ns = (int64_t)(ticker->interval_ns / share);
    if (has_user_stack(thread) && thread_own_state(thread) != 'R')
        capture_blocked(session, thread, has_run);
    else if (has_user_stack(thread) && is_chosen(session, thread))
        running_capture(session, thread, period_ns);
    else
        pass_over(session, thread, period_ns);
}

/** A running thread gives a new snapshot at the next tick anyway, except in a single pass. */
static void compare_plans(const struct session *session, struct sampler_thread *thread,
                          const struct capture_plan *plan)
{
    bool snapshot_lasts =
        session_is_single_pass(session) ? thread->has_snapshot : thread->resting_hash != 0;
    bool was_passed_over = plan->is_chosen && !is_chosen(session, thread);
    if (was_passed_over || (snapshot_lasts && plan_copies_more(plan, thread_plan(thread)))) {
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
    if (!(plan->wants_registers && is_chosen(session, thread) &&
          blocked_fetch_registers(session, thread)) &&
        !thread->is_stale && session_is_single_pass(session))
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
