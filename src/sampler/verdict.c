#include "sampler/verdict.h"

#include <string.h>

#include "arch/syscalls.h"
#include "sampler/trigger_pace.h"
#include "util/macros.h"

/* How long before a tick is seen to begin the thread that had our core may have lost it. */
#define WAKE_SLACK_NS (50 * NS_PER_US)
#define PROGRESS_NS (40 * NS_PER_US) /* more than a stop itself makes a thread run */
/* How long after a stop its thread is usually still on the way back to its own code. */
#define RESUME_NS (500 * NS_PER_US)

/* Until a thread has been stopped often enough to tell, its pauses are taken to be typical. */
#define TYPICAL_PAUSE_NS (50 * NS_PER_US)
#define TYPICAL_PAUSE_WEIGHT 16
/* What a firing of a clock takes from its thread. It is no pause, and we cannot measure it. */
#define TYPICAL_FIRING_NS (15 * NS_PER_US)
/* An inherited clock's period is fixed, so all are put a little off the round ones of programs. */
#define CLOCK_DETUNING 0.9838

bool verdict_is_part_of_stop(const struct last_stop *stop, const struct snapshot *snapshot)
{
    const uint64_t *then = stop->registers.value, *now = snapshot->registers.value;
    if (snapshot->time_ns < stop->asked_ns || now[REGISTER_PC] != then[REGISTER_PC] ||
        now[REGISTER_SP] != then[REGISTER_SP])
        return false;
    /* A busy hypervisor can take far longer to wake a core, but then no register has changed. */
    return snapshot->time_ns < stop->released_ns + RESUME_NS ||
           memcmp(now, then, sizeof(stop->registers.value)) == 0;
}

bool verdict_has_short_bursts(const struct thread_totals *totals, int64_t stops)
{
    return mean_burst_ns(totals, stops) < SHORT_BURST_NS;
}

bool verdict_is_crowded(const struct thread_totals *totals)
{
    return totals->delay_ns > totals->run_ns / 2;
}

double verdict_affordable_share(double max_overhead, int64_t interval_ns, int64_t stops,
                                int64_t paused_ns)
{
    int64_t pause_ns =
        (paused_ns + TYPICAL_PAUSE_WEIGHT * TYPICAL_PAUSE_NS) / (stops + TYPICAL_PAUSE_WEIGHT);
    return MIN(1, max_overhead * interval_ns / pause_ns);
}

int64_t verdict_clock_period_ns(int frequency_hz, double max_overhead)
{
    double period_ns = CLOCK_DETUNING * NS_PER_S / MAX(frequency_hz, 1);
    return (int64_t)MAX(period_ns, max_overhead > 0 ? TYPICAL_FIRING_NS / max_overhead : 0);
}

static bool may_have_waited(const struct stop_facts *stop)
{
    return stop->interrupted || syscall_traits(stop->call) & SYSCALL_WAITS;
}

/** A call that the stop broke off had nothing to return: the thread was asleep or about to be. */
static bool surely_waited(const struct stop_facts *stop)
{
    return stop->asked.for_registers || stop->asked.blocked || stop->job_control ||
           stop->interrupted;
}

bool verdict_needs_sched(const struct stop_facts *stop)
{
    bool was_on_a_core =
        !stop->asked.on_our_core && stop->stopped_ns - stop->asked.interrupt_ns <
                                        PROMPT_STOP_NS + stop->asked.trigger_period_ns;
    return !was_on_a_core || may_have_waited(stop);
}

bool verdict_needs_switches(const struct stop_facts *stop)
{
    return !stop->asked.trigger_signal && !surely_waited(stop) && may_have_waited(stop) &&
           stop->sched.runs != stop->asked.at_tick.runs;
}

/** It was put on a core to stop. Had it lost the last one by preemption, and not to a sleep? */
static bool was_preempted(const struct stop_facts *stop)
{
    const struct thread_switches *before = &stop->switches_before, *now = &stop->switches;
    int64_t own_stops = now->stops - before->stops;
    /* It can get a core and lose it again without leaving the call that we last found it in. */
    if (!before->stops || now->run_ns - before->run_ns < PROGRESS_NS * own_stops)
        return false;
    if (now->voluntary - before->voluntary <= own_stops)
        return true;
    /* It has done both, so go by whether we were the only one to preempt it. */
    return stop->asked.on_our_core && !stop->asked.contended && own_stops == 1 &&
           now->forced == before->forced + 1 && stop->call_result > 0;
}

/** Whether the thread was already waiting for a core at @time_ns, when @then was read. */
static bool was_queued(const struct stop_facts *stop, const struct proc_schedstat *then,
                       int64_t time_ns)
{
    return stop->sched.delay_ns - then->delay_ns > stop->stopped_ns - time_ns + WAKE_SLACK_NS;
}

/** "Running" in /proc also covers threads that wait for a core, and those only just woken. */
static enum sample_kind classify(const struct stop_facts *stop)
{
    const struct pending_stop *asked = &stop->asked;
    /* A later try would favour the code that follows a call. */
    if (asked->trigger_signal)
        return trigger_fired_at_once(stop->trigger_ns, asked->trigger_period_ns) ? SAMPLE_TRIGGERED
                                                                                 : SAMPLE_NONE;
    if (surely_waited(stop) || (verdict_needs_switches(stop) && !was_preempted(stop)))
        return SAMPLE_WAITING;

    bool is_fair = !was_queued(stop, &asked->at_tick, asked->tick_ns);
    /*
     * On crowded cores, short bursts begin and end while we go through the threads. With real-time
     * priority the thread that we preempted has not moved, and is the best sample. Without, we get
     * a core mostly at the end of a slice, so one on another core is, as it was at its own turn.
     */
    if (verdict_is_crowded(&stop->totals) &&
        verdict_has_short_bursts(&stop->totals, stop->earlier_stops))
        is_fair = stop->is_real_time
                      ? is_fair && asked->on_our_core
                      : !asked->on_our_core &&
                            !was_queued(stop, &asked->at_interrupt, asked->interrupt_ns);
    return is_fair ? SAMPLE_RUNNING : SAMPLE_QUEUED;
}

/** The ticks that passed while the thread worked in the kernel would have found it there too. */
static int64_t period_of(const struct stop_facts *stop)
{
    const struct pending_stop *asked = &stop->asked;
    if (stop->call == SYSCALL_NONE)
        return asked->period_ns;
    double busy = (double)(stop->sched.run_ns - asked->at_interrupt.run_ns) /
                  (double)(stop->stopped_ns - asked->interrupt_ns + 1);
    return asked->period_ns +
           (int64_t)(MIN(busy, 1) * (stop->ticks - asked->tick) * stop->interval_ns);
}

/*
 * We may notice a stop long after it began, so the pause is all the time since we asked, less what
 * the thread spent on going on with its work, or on waiting for a core as it would have anyway.
 */
static int64_t pause_of(const struct stop_facts *stop, enum sample_kind kind)
{
    const struct pending_stop *asked = &stop->asked;
    int64_t seen_ns = stop->released_ns - stop->stopped_ns + 1;
    bool went_to_sleep = asked->blocked || stop->sched.runs > asked->at_interrupt.runs + 1;
    if (went_to_sleep || (asked->trigger_signal && stop->trigger_ns < 0))
        return seen_ns;

    /* What a trigger counts beyond whole periods is the interrupt that it fires in. */
    int64_t worked_ns = 0;
    if (asked->trigger_signal)
        worked_ns = stop->trigger_ns - stop->trigger_ns % asked->trigger_period_ns;
    else if (stop->call != SYSCALL_NONE || stop->sched.runs != asked->at_interrupt.runs)
        worked_ns = stop->sched.run_ns - asked->at_interrupt.run_ns;
    int64_t queued_ns = stop->sched.delay_ns - asked->at_interrupt.delay_ns;
    int64_t pause_ns = stop->released_ns - asked->interrupt_ns - worked_ns - queued_ns;

    /* The kernel's run time lags by up to its own tick, so that can take off too much. */
    bool was_at_work = kind == SAMPLE_RUNNING || asked->trigger_signal;
    int64_t from_ns = asked->on_our_core && was_at_work ? asked->tick_ns : asked->interrupt_ns;
    if (was_at_work || stop->stopped_ns - asked->interrupt_ns <= PROMPT_STOP_NS)
        seen_ns = stop->released_ns - MAX(from_ns + (asked->trigger_signal ? worked_ns : 0),
                                          stop->stopped_ns - PROMPT_STOP_NS);
    return MAX(MAX(pause_ns, seen_ns), 1);
}

struct verdict verdict_of(const struct stop_facts *stop)
{
    enum sample_kind kind = classify(stop);
    return (struct verdict){kind, period_of(stop), pause_of(stop, kind)};
}
