#include "recorder/ledger.h"

#define BATCH_SAMPLES 128

static void update_figures(struct ledger *ledger)
{
    const struct thread_totals *now = &ledger->totals, *start = &ledger->at_period_start;
    struct profile_thread *figures = &ledger->thread->figures;
    figures->cpu_ns = MAX(now->run_ns - start->run_ns, 0);
    if (now->are_unread) {
        figures->run_delay_ns = figures->minor_faults = figures->major_faults = figures->system_ns =
            PROFILE_UNKNOWN;
        return;
    }
    figures->run_delay_ns = MAX(now->delay_ns - start->delay_ns, 0);
    figures->minor_faults = MAX(now->minor_faults - start->minor_faults, 0);
    figures->major_faults = MAX(now->major_faults - start->major_faults, 0);

    /* The kernel tells the two apart only in coarse ticks, so those give just the proportion. */
    int64_t ticks = now->cpu_ticks - start->cpu_ticks;
    int64_t system_ticks = MIN(MAX(now->system_ticks - start->system_ticks, 0), ticks);
    if (ticks > 0)
        figures->system_ns = (int64_t)((__int128_t)figures->cpu_ns * system_ticks / ticks);
    else
        figures->system_ns = figures->cpu_ns ? PROFILE_UNKNOWN : 0;
}

void ledger_begin_period(struct ledger *ledger)
{
    ledger->at_period_start = ledger->totals;
    ledger->thread->figures.unplaced_cpu_ns = 0;
    update_figures(ledger);
}

struct ledger ledger_open(struct stream *stream, struct sample_thread *thread, int64_t since_ns)
{
    struct ledger ledger = {
        .stream = stream, .thread = thread, .wall_ns = since_ns, .totals_ns = since_ns};
    ledger_begin_period(&ledger);
    return ledger;
}

static void forget_wait(struct ledger *ledger)
{
    stack_pool_release(&ledger->stream->stacks, TAKE(ledger->wait.owner_stack));
    ledger->has_wait = ledger->is_wait_named = false;
}

void ledger_free(struct ledger *ledger)
{
    forget_wait(ledger);
    stack_pool_release(&ledger->stream->stacks, TAKE(ledger->current.sample.stack));
    stack_pool_release(&ledger->stream->stacks, TAKE(ledger->work_stack));
    VEC_FOREACH (entry, &ledger->batch)
        stack_pool_release(&ledger->stream->stacks, entry->sample.stack);
    VEC_FREE(&ledger->batch);
}

/** Ends the use of its stack. */
static void send(struct ledger *ledger, const struct sample *sample)
{
    if (sample->stack && (sample->count || sample->weights[WEIGHT_WALL]))
        stream_send_sample(ledger->stream, sample);
    stack_pool_release(&ledger->stream->stacks, sample->stack);
}

static struct sample new_sample(const struct ledger *ledger, struct sample_stack *stack, int count,
                                int64_t time_ns)
{
    return (struct sample){time_ns,
                           ledger->thread,
                           ledger->thread->figures.state,
                           stack,
                           count,
                           {[WEIGHT_ALLOC] = PROFILE_UNKNOWN, [WEIGHT_LIVE] = PROFILE_UNKNOWN},
                           PROFILE_UNKNOWN,
                           NULL};
}

static void send_batch(struct ledger *ledger)
{
    ledger->thread->figures.unplaced_cpu_ns += batch_weigh(
        &ledger->batch, ledger->totals.run_ns - ledger->shared_run_ns, ledger->pooled_wall_ns);
    ledger->shared_run_ns = ledger->totals.run_ns;
    ledger->pooled_wall_ns = 0;
    VEC_FOREACH (entry, &ledger->batch) {
        /* A clock fires at any point of the work that its sample stands for. */
        if (sample_kind_is_clocked(entry->kind))
            entry->sample.time_ns -= entry->sample.weights[WEIGHT_WALL] / 2;
        send(ledger, &entry->sample);
    }
    ledger->batch.count = 0;
}

/** With no sample of its work to share it, pooled time goes to where the thread was last seen. */
static void send_pooled_time(struct ledger *ledger, int64_t time_ns)
{
    if (ledger->batch.count || !ledger->thread->last_stack)
        return;
    struct sample rest = new_sample(ledger, stack_pool_retain(ledger->thread->last_stack), 0,
                                    time_ns - ledger->pooled_wall_ns);
    rest.weights[WEIGHT_WALL] = ledger->pooled_wall_ns;
    ledger->pooled_wall_ns = 0;
    send(ledger, &rest);
}

static bool shows_work(enum sample_kind kind)
{
    return kind != SAMPLE_NONE && kind != SAMPLE_WAITING && kind != SAMPLE_RUNNABLE;
}

/** Bring the pool up to @time_ns, if the thread is runnable. */
static void pool_until(struct ledger *ledger, int64_t time_ns)
{
    if (ledger->current.kind == SAMPLE_RUNNABLE && time_ns > ledger->wall_ns) {
        ledger->pooled_wall_ns += time_ns - ledger->wall_ns;
        ledger->wall_ns = time_ns;
    }
}

/** Give the current sample the wall time up to @time_ns, and be done with it. */
static void end_current(struct ledger *ledger, int64_t time_ns)
{
    struct batch_entry *current = &ledger->current;
    pool_until(ledger, time_ns);
    if (current->sample.stack) {
        int64_t wall_ns = MAX(time_ns - ledger->wall_ns, 0);
        current->sample.time_ns = ledger->wall_ns;
        ledger->wall_ns += wall_ns;
        current->sample.weights[WEIGHT_WALL] = wall_ns;
        if (shows_work(current->kind)) {
            VEC_PUSH(&ledger->batch, *current);
        } else {
            current->sample.wait = ledger->has_wait ? &ledger->wait : NULL;
            send(ledger, &current->sample);
        }
    }
    *current = (struct batch_entry){0};
}

static void enter_totals(struct ledger *ledger, const struct thread_totals *totals, int64_t time_ns)
{
    if (totals->run_ns > ledger->totals.run_ns) {
        /* A thread that slept is not reported, so its work is taken to be recent. */
        int64_t ran_ns = totals->run_ns - ledger->totals.run_ns;
        int64_t from_ns = MIN(MAX(ledger->totals_ns, time_ns - 2 * ran_ns), time_ns - ran_ns);
        int64_t start_ns = ledger->stream->period_start_ns;
        timeline_add(&ledger->thread->figures.timeline, TIMELINE_CPU_NS, from_ns - start_ns,
                     time_ns - start_ns, ran_ns);
    }
    ledger->totals = *totals;
    /* After an exec, the sampler takes back what may have been another thread's. */
    ledger->totals.run_ns = MAX(totals->run_ns, ledger->shared_run_ns);
    ledger->totals_ns = time_ns;
    update_figures(ledger);
}

/** When the thread is taken to have left the place of the current sample. */
static int64_t change_ns(const struct ledger *ledger, const struct thread_event *update,
                         int64_t time_ns)
{
    if (!update->moved_after_ns)
        return time_ns;
    int64_t from_ns = MAX(update->moved_after_ns, ledger->current.sample.time_ns);
    return from_ns + (time_ns - from_ns) / 2;
}

static void keep_stack(struct ledger *ledger, struct sample_stack **slot,
                       struct sample_stack *stack)
{
    if (stack)
        stack_pool_retain(stack);
    stack_pool_release(&ledger->stream->stacks, *slot);
    *slot = stack;
}

/** A clock's sample is read late, and so may be older than a wait that was entered before it. */
static void note_place(struct ledger *ledger, enum sample_kind kind, struct sample_stack *stack)
{
    struct sample_stack **last = &ledger->thread->last_stack;
    if (stack && shows_work(kind) && (kind != SAMPLE_BACKUP || !ledger->work_stack))
        keep_stack(ledger, &ledger->work_stack, stack);
    bool is_runnable = kind == SAMPLE_RUNNABLE || ledger->current.kind == SAMPLE_RUNNABLE;
    if (stack && !sample_kind_is_clocked(kind))
        keep_stack(ledger, last, stack);
    else if (ledger->work_stack && (is_runnable || !*last))
        keep_stack(ledger, last, ledger->work_stack);
}

void ledger_enter(struct ledger *ledger, const struct thread_event *update,
                  struct sample_stack *stack, int64_t time_ns)
{
    note_place(ledger, update->kind, stack);
    if (stack && update->replaces && ledger->current.sample.stack) {
        stack_pool_release(&ledger->stream->stacks, ledger->current.sample.stack);
        ledger->current.sample.stack = stack;
        enter_totals(ledger, &update->totals, time_ns);
        return;
    }

    struct batch_entry entry = {new_sample(ledger, stack, 1, time_ns), update->kind,
                                update->period_ns};
    bool is_clocked = sample_kind_is_clocked(entry.kind);
    bool takes_wall_time = !is_clocked && (stack || entry.kind == SAMPLE_RUNNABLE);
    if (is_clocked) {
        entry.sample.state = THREAD_RUNNING;
        time_ns = MAX(time_ns, ledger->totals_ns);
    } else if (takes_wall_time || shows_work(entry.kind)) {
        end_current(ledger, change_ns(ledger, update, time_ns));
        forget_wait(ledger);
    }
    if (update->kind == SAMPLE_MISSED)
        ledger->wall_ns = MAX(ledger->wall_ns, time_ns);
    /* Before the new sample goes in, so that there is always one for the time that follows. */
    if (shows_work(entry.kind) && ledger->batch.count >= BATCH_SAMPLES) {
        pool_until(ledger, time_ns);
        send_batch(ledger);
    }
    enter_totals(ledger, &update->totals, time_ns);
    if (takes_wall_time)
        ledger->current = entry;
    else if (shows_work(entry.kind))
        VEC_PUSH(&ledger->batch, entry);
}

/** Send the current sample with its time so far, and let it go on. */
static void cut_current(struct ledger *ledger, int64_t time_ns)
{
    struct sample_stack *stack = ledger->current.sample.stack;
    if (stack) {
        struct sample rest = new_sample(ledger, stack_pool_retain(stack), 0, time_ns);
        end_current(ledger, time_ns);
        ledger->current.sample = rest;
    }
}

void ledger_begin_wait(struct ledger *ledger, struct profile_wait outline)
{
    if (ledger->has_wait || !ledger->current.sample.stack || shows_work(ledger->current.kind))
        return;
    ledger->wait.wait = outline;
    ledger->has_wait = true;
}

void ledger_name_wait(struct ledger *ledger, const struct sample_wait *wait, int64_t time_ns)
{
    struct sample_wait *known = &ledger->wait;
    /* A holder that is running gets its first sample some time after the wait was seen. */
    bool adds_to_it = wait->wait.call == known->wait.call &&
                      wait->wait.object == known->wait.object &&
                      wait->wait.owner_tid == known->wait.owner_tid &&
                      (wait->owner_stack == known->owner_stack || !known->owner_stack);
    if (ledger->is_wait_named && !adds_to_it)
        cut_current(ledger, time_ns);
    known->wait = wait->wait;
    keep_stack(ledger, &known->owner_stack, wait->owner_stack);
    ledger->is_wait_named = true;
}

void ledger_flush(struct ledger *ledger, int64_t time_ns)
{
    cut_current(ledger, time_ns);
    pool_until(ledger, time_ns);
    send_pooled_time(ledger, time_ns);
    if (ledger->batch.count)
        send_batch(ledger);
}

void ledger_close(struct ledger *ledger, int64_t time_ns)
{
    end_current(ledger, time_ns);
    forget_wait(ledger);
    send_pooled_time(ledger, time_ns);
    send_batch(ledger);
    VEC_FREE(&ledger->batch);
    stack_pool_release(&ledger->stream->stacks, TAKE(ledger->work_stack));
}
