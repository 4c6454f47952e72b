#include "recorder/ledger.h"

#define WINDOW_SAMPLES 128
/* A sample that would have to stand for more than this many times its span says too little. */
#define MAX_STRETCH 16

static struct profile_thread *thread_of(const struct ledger *ledger)
{
    return &ledger->profile->threads.items[ledger->thread];
}

static struct profile_stack *stack_at(const struct ledger *ledger, uint32_t stack)
{
    return &ledger->profile->stacks.items[stack];
}

struct ledger ledger_open(struct profile *profile, uint32_t thread, int64_t start_ns,
                          int64_t since_ns)
{
    struct ledger ledger = {
        .profile = profile,
        .thread = thread,
        .start_ns = start_ns,
        .stack = PROFILE_NONE,
        .wall_ns = since_ns,
        .totals_ns = since_ns,
    };
    struct profile_thread *entry = thread_of(&ledger);
    entry->cpu_ns = entry->unplaced_cpu_ns = entry->run_delay_ns = entry->minor_faults = 0;
    return ledger;
}

static void settle_wall(struct ledger *ledger, int64_t time_ns)
{
    if (ledger->stack == PROFILE_NONE || time_ns <= ledger->wall_ns)
        return;
    stack_at(ledger, ledger->stack)->weights[WEIGHT_WALL] += time_ns - ledger->wall_ns;
    ledger->wall_ns = time_ns;
}

/** Where a thread waits for a core is biased, so such samples serve only as a last resort. */
static void settle_cpu(struct ledger *ledger)
{
    int64_t spans_ns[2] = {0};
    VEC_FOREACH (sample, &ledger->window)
        spans_ns[sample->on_core] += sample->span_ns;
    bool on_core = spans_ns[true] > 0;
    int64_t span_ns = spans_ns[on_core];

    struct profile_thread *thread = thread_of(ledger);
    int64_t unplaced_ns = MAX(thread->cpu_ns - ledger->settled_run_ns, 0);
    int64_t to_share_ns = MIN(unplaced_ns, span_ns * MAX_STRETCH);
    ledger->settled_run_ns += unplaced_ns;
    VEC_FOREACH (sample, &ledger->window) {
        if (sample->on_core != on_core || !span_ns)
            continue;
        int64_t share_ns = (int64_t)((__int128_t)to_share_ns * sample->span_ns / span_ns);
        to_share_ns -= share_ns;
        span_ns -= sample->span_ns;
        if (sample->stack != PROFILE_NONE) {
            stack_at(ledger, sample->stack)->weights[WEIGHT_CPU] += share_ns;
            unplaced_ns -= share_ns;
        }
    }
    thread->unplaced_cpu_ns += unplaced_ns;
    ledger->window.count = 0;
}

static void enter_totals(struct ledger *ledger, const struct thread_totals *totals, int64_t time_ns)
{
    struct profile_thread *thread = thread_of(ledger);
    if (totals->run_ns > thread->cpu_ns) {
        /* A thread that slept is not reported, so its work is taken to be recent. */
        int64_t ran_ns = totals->run_ns - thread->cpu_ns;
        int64_t from_ns = MAX(ledger->totals_ns, time_ns - 2 * ran_ns);
        timeline_add(&thread->timeline, TIMELINE_CPU_NS,
                     MIN(from_ns, time_ns - ran_ns) - ledger->start_ns, time_ns - ledger->start_ns,
                     ran_ns);
    }
    thread->cpu_ns = MAX(totals->run_ns, ledger->settled_run_ns);
    thread->run_delay_ns = totals->delay_ns;
    thread->minor_faults = totals->minor_faults;
    ledger->totals_ns = time_ns;
}

static void enter_stack(struct ledger *ledger, uint32_t stack, bool replaces, int64_t time_ns)
{
    if (replaces && ledger->stack != PROFILE_NONE)
        stack_at(ledger, ledger->stack)->samples--;
    else
        settle_wall(ledger, time_ns);
    struct profile_stack *entry = stack_at(ledger, stack);
    entry->samples++;
    profile_accumulate(&entry->weights[WEIGHT_CPU], 0);
    profile_accumulate(&entry->weights[WEIGHT_WALL], 0);
    ledger->stack = thread_of(ledger)->last_stack = stack;
}

void ledger_enter(struct ledger *ledger, const struct thread_event *look, uint32_t stack,
                  int64_t time_ns)
{
    bool shows_work = look->kind != SAMPLE_NONE && look->kind != SAMPLE_WAITING;
    /* Before the new sample goes in, so that there is always one for the time that follows. */
    if (shows_work && ledger->window.count >= WINDOW_SAMPLES)
        settle_cpu(ledger);
    enter_totals(ledger, &look->totals, time_ns);
    if (shows_work) {
        VEC_PUSH(&ledger->window,
                 (struct ledger_sample){stack, look->kind != SAMPLE_QUEUED, look->span_ns});
    }

    if (stack != PROFILE_NONE) {
        enter_stack(ledger, stack, look->replaces, time_ns);
    } else if (look->kind == SAMPLE_MISSED) {
        settle_wall(ledger, time_ns);
        ledger->stack = PROFILE_NONE;
        ledger->wall_ns = time_ns;
    }
}

void ledger_settle(struct ledger *ledger, int64_t time_ns)
{
    settle_wall(ledger, time_ns);
    if (ledger->window.count)
        settle_cpu(ledger);
}

void ledger_close(struct ledger *ledger, int64_t time_ns)
{
    settle_wall(ledger, time_ns);
    settle_cpu(ledger);
    VEC_FREE(&ledger->window);
}
