#include "recorder/ledger.h"

#define BATCH_SAMPLES 128
/* A sample that would have to stand for more than this many times its period says too little. */
#define MAX_STRETCH 16

static void update_figures(struct ledger *ledger)
{
    const struct thread_totals *now = &ledger->totals, *start = &ledger->at_period_start;
    struct profile_thread *figures = &ledger->thread->figures;
    figures->cpu_ns = MAX(now->run_ns - start->run_ns, 0);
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

void ledger_free(struct ledger *ledger)
{
    stack_pool_release(&ledger->stream->stacks, TAKE(ledger->current.sample.stack));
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

/** Where a thread waits for a core is biased, so such samples serve only as a last resort. */
static void send_batch(struct ledger *ledger)
{
    int64_t periods_ns[2] = {0};
    VEC_FOREACH (entry, &ledger->batch)
        periods_ns[entry->on_core] += entry->period_ns;
    bool on_core = periods_ns[true] > 0;
    int64_t period_ns = periods_ns[on_core];

    int64_t unplaced_ns = ledger->totals.run_ns - ledger->shared_run_ns;
    int64_t to_share_ns = MIN(unplaced_ns, period_ns * MAX_STRETCH);
    ledger->shared_run_ns = ledger->totals.run_ns;
    VEC_FOREACH (entry, &ledger->batch) {
        if (entry->on_core == on_core && period_ns) {
            int64_t share_ns = (int64_t)((__int128_t)to_share_ns * entry->period_ns / period_ns);
            to_share_ns -= share_ns;
            period_ns -= entry->period_ns;
            entry->sample.weights[WEIGHT_CPU] = share_ns;
            unplaced_ns -= entry->sample.stack ? share_ns : 0;
        }
        send(ledger, &entry->sample);
    }
    ledger->thread->figures.unplaced_cpu_ns += unplaced_ns;
    ledger->batch.count = 0;
}

/** Give the current sample the wall time up to @time_ns, and be done with it. */
static void end_current(struct ledger *ledger, int64_t time_ns)
{
    struct ledger_entry *current = &ledger->current;
    if (!current->sample.stack)
        return;
    current->sample.weights[WEIGHT_WALL] = MAX(time_ns - ledger->wall_ns, 0);
    ledger->wall_ns = MAX(ledger->wall_ns, time_ns);
    if (current->shows_work)
        VEC_PUSH(&ledger->batch, *current);
    else
        send(ledger, &current->sample);
    *current = (struct ledger_entry){0};
}

static struct sample new_sample(const struct ledger *ledger, struct sample_stack *stack, int count,
                                int64_t time_ns)
{
    return (struct sample){time_ns,        ledger->thread, ledger->thread->figures.state,
                           stack,          count,          {[WEIGHT_ALLOC] = PROFILE_UNKNOWN},
                           PROFILE_UNKNOWN};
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

static void set_last_stack(struct ledger *ledger, struct sample_stack *stack)
{
    stack_pool_release(&ledger->stream->stacks, ledger->thread->last_stack);
    ledger->thread->last_stack = stack_pool_retain(stack);
}

void ledger_enter(struct ledger *ledger, const struct thread_event *update,
                  struct sample_stack *stack, int64_t time_ns)
{
    if (stack)
        set_last_stack(ledger, stack);
    if (stack && update->replaces && ledger->current.sample.stack) {
        stack_pool_release(&ledger->stream->stacks, ledger->current.sample.stack);
        ledger->current.sample.stack = stack;
        enter_totals(ledger, &update->totals, time_ns);
        return;
    }

    struct ledger_entry entry = {
        .sample = new_sample(ledger, stack, 1, time_ns),
        .shows_work = update->kind != SAMPLE_NONE && update->kind != SAMPLE_WAITING,
        .on_core = update->kind != SAMPLE_QUEUED,
        .period_ns = update->period_ns,
    };
    if (stack || entry.shows_work)
        end_current(ledger, change_ns(ledger, update, time_ns));
    if (update->kind == SAMPLE_MISSED)
        ledger->wall_ns = MAX(ledger->wall_ns, time_ns);
    /* Before the new sample goes in, so that there is always one for the time that follows. */
    if (entry.shows_work && ledger->batch.count >= BATCH_SAMPLES)
        send_batch(ledger);
    enter_totals(ledger, &update->totals, time_ns);
    if (stack)
        ledger->current = entry;
    else if (entry.shows_work)
        VEC_PUSH(&ledger->batch, entry);
}

void ledger_flush(struct ledger *ledger, int64_t time_ns)
{
    struct sample_stack *stack = ledger->current.sample.stack;
    if (stack) {
        struct sample rest = new_sample(ledger, stack_pool_retain(stack), 0, time_ns);
        end_current(ledger, time_ns);
        ledger->current.sample = rest;
    }
    if (ledger->batch.count)
        send_batch(ledger);
}

void ledger_close(struct ledger *ledger, int64_t time_ns)
{
    end_current(ledger, time_ns);
    send_batch(ledger);
    VEC_FREE(&ledger->batch);
}
