/* The sampler's decisions, with no thread stopped: when to tick, and what a stop means. */
#include <signal.h>
#include <sys/syscall.h>

#include "sampler/ticker.h"
#include "sampler/trigger_pace.h"
#include "sampler/verdict.h"
#include "unit.h"
#include "util/random.h"

#define US NS_PER_US
#define MS NS_PER_MS
#define START_NS (1000 * NS_PER_S)

/** Tick when it is due, and take @busy_ns for it. */
static bool tick(struct ticker *ticker, int64_t busy_ns)
{
    int64_t now_ns = MAX(ticker->next_ns, START_NS);
    ticker_begin_tick(ticker, now_ns);
    return ticker_end_tick(ticker, now_ns + busy_ns);
}

START_TEST(each_slot_has_one_tick_and_every_phase_is_as_likely)
{
    struct ticker ticker = ticker_start(100, START_NS, 1);
    int by_phase[10] = {0};
    for (int slot = 1; slot <= 10000; slot++) {
        ck_assert(!tick(&ticker, 0));
        ck_assert_int_eq((ticker.next_ns - START_NS) / (10 * MS), slot);
        by_phase[ticker.next_ns % (10 * MS) / MS]++;
    }
    for (size_t i = 0; i < ARRAY_SIZE(by_phase); i++)
        ck_assert_double_eq_tol(by_phase[i], 1000, 120);
    ck_assert_int_eq(ticker.missed_ticks + ticker.late_ticks, 0);
}
END_TEST

START_TEST(slots_that_pass_during_a_tick_are_missed_except_in_the_first)
{
    struct ticker ticker = ticker_start(100, START_NS, 1);
    tick(&ticker, 95 * MS);
    ck_assert_int_eq(ticker.missed_ticks, 0);
    ticker_begin_tick(&ticker, START_NS + 120 * MS);
    ticker_end_tick(&ticker, START_NS + 151 * MS);
    ck_assert_int_eq(ticker.late_ticks, 1);
    ck_assert_int_eq(ticker.missed_ticks, 4); /* it was for slot 10, and the next is for 15 */
}
END_TEST

START_TEST(a_rate_that_cannot_be_kept_leaves_others_a_third_of_the_core)
{
    struct ticker ticker = ticker_start(10000, START_NS, 1);
    for (int i = 0; i < 1000; i++) {
        tick(&ticker, 400 * US);
        ck_assert_int_ge(ticker.next_ns - ticker.tick_ns, 600 * US);
    }
}
END_TEST

START_TEST(on_shared_cores_the_gaps_are_exponential_at_the_same_rate)
{
    struct ticker ticker = ticker_start(100, START_NS, 1);
    int short_gaps = 0;
    for (int i = 0; i < 10000; i++) {
        ticker.reordered_ns = MAX(ticker.next_ns, START_NS);
        ck_assert(tick(&ticker, 0));
        short_gaps += ticker.next_ns - ticker.tick_ns < MS;
    }
    ck_assert_double_eq_tol(short_gaps, 952, 120); /* 1 - exp(-0.1); with slots it is 50 */
    ck_assert_double_eq_tol((double)(ticker.next_ns - START_NS) / NS_PER_S, 100, 4);
}
END_TEST

/** How many ticks come in a second in which the targets use that share of a core. */
static int64_t ticks_beside(struct ticker *ticker, double load)
{
    int64_t ticks = ticker->ticks;
    for (int64_t end_ns = ticker->next_ns + NS_PER_S; ticker->next_ns < end_ns;) {
        ticker_begin_tick(ticker, ticker->next_ns);
        ticker_note_work(ticker, (int64_t)(load * (double)(ticker->tick_ns - ticker->previous_ns)),
                         false);
        ticker_end_tick(ticker, ticker->tick_ns);
    }
    return ticker->ticks - ticks;
}

START_TEST(a_lasting_recording_ticks_seldom_beside_idle_targets_and_misses_no_tick_by_that)
{
    struct ticker ticker = ticker_start(100, START_NS, 1);
    ticker.idle_interval_ns = 50 * MS;
    ticks_beside(&ticker, 0.002);
    ck_assert_int_le(ticks_beside(&ticker, 0.002), 24);
    ck_assert_int_ge(ticks_beside(&ticker, 0.2), 98);
    ck_assert_int_ge(ticks_beside(&ticker, 0.02), 98);
    ticks_beside(&ticker, 0);
    ck_assert_int_le(ticks_beside(&ticker, 0), 24);
    ck_assert_int_eq(ticker.missed_ticks + ticker.late_ticks, 0);
}
END_TEST

/** A busy thread on another core, which stopped in its own code after 5 us and stayed for 10. */
static struct stop_facts plain_stop(void)
{
    const struct proc_schedstat sched = {.run_ns = NS_PER_S, .runs = 10};
    return (struct stop_facts){
        .asked = {.tick_ns = START_NS,
                  .interrupt_ns = START_NS + 20 * US,
                  .period_ns = 10 * MS,
                  .at_tick = sched,
                  .at_interrupt = sched},
        .stopped_ns = START_NS + 25 * US,
        .released_ns = START_NS + 35 * US,
        .sched = sched,
        .interval_ns = 10 * MS,
        .call = SYSCALL_NONE,
        .totals = {.run_ns = NS_PER_S, .runs = 10},
    };
}

START_TEST(a_thread_in_its_own_code_was_running_and_needs_no_file_read)
{
    struct stop_facts stop = plain_stop();
    struct verdict verdict = verdict_of(&stop);
    ck_assert_int_eq(verdict.kind, SAMPLE_RUNNING);
    ck_assert_int_eq(verdict.period_ns, 10 * MS);
    ck_assert_int_eq(verdict.pause_ns, 15 * US);
    ck_assert(!verdict_needs_sched(&stop) && !verdict_needs_switches(&stop));

    stop.asked.on_our_core = true;
    ck_assert_int_eq(verdict_of(&stop).pause_ns, 35 * US);
}
END_TEST

START_TEST(a_stop_that_we_notice_late_is_a_pause_from_its_start)
{
    struct stop_facts stop = plain_stop();
    stop.stopped_ns += 8 * MS;
    stop.released_ns += 8 * MS;
    stop.sched.run_ns += 3 * MS; /* from before the stop: the kernel had yet to add it */
    ck_assert_int_eq(verdict_of(&stop).pause_ns, 8 * MS + 15 * US);

    stop.call = SYS_munmap;
    ck_assert_int_eq(verdict_of(&stop).pause_ns, 5 * MS + 15 * US);
}
END_TEST

START_TEST(only_a_trigger_s_first_firing_is_a_sample_and_its_wait_is_no_pause)
{
    for (int64_t tries = 1; tries <= 3; tries++) {
        struct stop_facts stop = plain_stop();
        stop.asked.trigger_signal = SIGURG;
        stop.asked.trigger_period_ns = 90 * US;
        stop.trigger_ns = tries * 90 * US + 4 * US;
        stop.stopped_ns += tries * 90 * US;
        stop.released_ns += tries * 90 * US;
        ck_assert_int_eq(verdict_of(&stop).kind, tries == 1 ? SAMPLE_TRIGGERED : SAMPLE_NONE);
        ck_assert_int_eq(verdict_of(&stop).pause_ns, 15 * US);
    }
}
END_TEST

/**
 * Fire 1,000 triggers that cost half to one and a half times @cost_ns, at a thread that spends
 * @kernel_share in the kernel. Returns the share of first tries that are taken for later ones.
 */
static double fire(struct trigger_pace *pace, int64_t cost_ns, double kernel_share)
{
    uint64_t random = 1;
    double first_tries = 0, misjudged = 0;
    for (int i = 0; i < 1000; i++) {
        int64_t period_ns = trigger_pace_period_ns(pace), tries = 1;
        while (random_unit(&random) < kernel_share)
            tries++;
        int64_t taken_ns = tries * period_ns + (int64_t)((0.5 + random_unit(&random)) * cost_ns);
        first_tries += tries == 1;
        misjudged += tries == 1 && !trigger_fired_at_once(taken_ns, period_ns);
        trigger_pace_note(pace, taken_ns, period_ns);
    }
    return misjudged / first_tries;
}

START_TEST(the_trigger_s_period_follows_what_a_firing_costs)
{
    const int64_t costs_ns[] = {48 * US, 10 * US, 70 * US, 25 * US};
    struct trigger_pace pace = {0};
    for (size_t i = 0; i < ARRAY_SIZE(costs_ns); i++) {
        ck_assert_double_lt(fire(&pace, costs_ns[i], 0.3), 0.04);
        ck_assert_int_le(trigger_pace_period_ns(&pace), MAX(2.5 * costs_ns[i], 30 * US));
    }
}
END_TEST

START_TEST(time_in_the_kernel_does_not_put_short_bursts_out_of_reach)
{
    struct trigger_pace pace = {0};
    int64_t blind_ns = trigger_pace_blind_ns(&pace);
    fire(&pace, 10 * US, 0.95);
    ck_assert_int_eq(trigger_pace_blind_ns(&pace), blind_ns);
}
END_TEST

START_TEST(a_thread_that_was_not_at_work_is_waiting)
{
    for (int cause = 0; cause < 4; cause++) {
        struct stop_facts stop = plain_stop();
        bool *causes[] = {&stop.interrupted, &stop.job_control, &stop.asked.blocked,
                          &stop.asked.for_registers};
        *causes[cause] = true;
        ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_WAITING);
    }
}
END_TEST

START_TEST(waiting_for_a_core_is_neither_work_nor_a_pause)
{
    struct stop_facts stop = plain_stop();
    stop.stopped_ns = START_NS + 3 * MS;
    stop.released_ns = stop.stopped_ns + 10 * US;
    stop.sched.delay_ns = 4 * MS;
    ck_assert(verdict_needs_sched(&stop));
    ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_QUEUED);
    ck_assert_int_le(verdict_of(&stop).pause_ns, 11 * US);

    stop.sched.delay_ns = 2 * MS; /* it lost its core only after the tick */
    ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_RUNNING);
}
END_TEST

START_TEST(a_call_that_can_wait_is_work_only_if_the_thread_did_not_sleep)
{
    struct stop_facts stop = plain_stop();
    stop.call = SYS_epoll_pwait;
    ck_assert(!verdict_needs_switches(&stop));
    ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_RUNNING);

    stop.sched.runs++;
    ck_assert(verdict_needs_switches(&stop));
    stop.switches_before = (struct thread_switches){.voluntary = 5, .stops = 1};
    stop.switches = (struct thread_switches){.voluntary = 6, .forced = 1, .run_ns = MS, .stops = 2};
    ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_RUNNING);
    stop.switches.voluntary++;
    ck_assert_int_eq(verdict_of(&stop).kind, SAMPLE_WAITING);
}
END_TEST

START_TEST(a_long_call_stands_for_the_ticks_during_it)
{
    struct stop_facts stop = plain_stop();
    stop.call = SYS_munmap;
    stop.ticks = 5;
    stop.stopped_ns = stop.asked.interrupt_ns + 50 * MS;
    stop.sched.run_ns += 25 * MS;
    ck_assert_double_eq_tol(verdict_of(&stop).period_ns, 35 * MS, US);
}
END_TEST

START_TEST(among_short_bursts_on_crowded_cores_the_fair_core_depends_on_priority)
{
    for (int bits = 0; bits < 4; bits++) {
        struct stop_facts stop = plain_stop();
        stop.totals = (struct thread_totals){NS_PER_S, NS_PER_S, .runs = 10000};
        stop.is_real_time = bits & 1;
        stop.asked.on_our_core = bits & 2;
        ck_assert_int_eq(verdict_of(&stop).kind,
                         bits == 0 || bits == 3 ? SAMPLE_RUNNING : SAMPLE_QUEUED);
    }
}
END_TEST

START_TEST(the_way_back_from_a_stop_is_not_the_program_s_time_in_the_kernel)
{
    struct last_stop stop = {.asked_ns = 10 * MS, .released_ns = 11 * MS};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(&stop.registers, i, 100 + i);
    struct snapshot early = {.time_ns = 9 * MS, .registers = stop.registers};
    ck_assert(!verdict_is_part_of_stop(&stop, &early));
    struct snapshot late = {.time_ns = 30 * MS, .registers = stop.registers};
    ck_assert(verdict_is_part_of_stop(&stop, &late));

    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        /* As in a loop that faults at one instruction, page after page. */
        struct snapshot moved = late;
        moved.registers.value[i]++;
        ck_assert(!verdict_is_part_of_stop(&stop, &moved));
        /* As when the kernel restarts a call. */
        moved.time_ns = stop.released_ns + 50 * US;
        ck_assert(verdict_is_part_of_stop(&stop, &moved) == (i != REGISTER_PC && i != REGISTER_SP));
    }
}
END_TEST

START_TEST(the_rate_drops_as_far_as_the_limit_on_pauses_needs)
{
    ck_assert_double_eq(verdict_affordable_share(0.02, 10 * MS, 0, 0), 1);
    /* Pauses of 1 ms in every 10 would take 10%. */
    ck_assert_double_eq_tol(verdict_affordable_share(0.02, 10 * MS, 10000, 10000 * MS), 0.2, 0.01);
}
END_TEST

UNIT_MAIN("sampler", each_slot_has_one_tick_and_every_phase_is_as_likely,
          slots_that_pass_during_a_tick_are_missed_except_in_the_first,
          a_rate_that_cannot_be_kept_leaves_others_a_third_of_the_core,
          on_shared_cores_the_gaps_are_exponential_at_the_same_rate,
          a_lasting_recording_ticks_seldom_beside_idle_targets_and_misses_no_tick_by_that,
          a_thread_in_its_own_code_was_running_and_needs_no_file_read,
          a_stop_that_we_notice_late_is_a_pause_from_its_start,
          only_a_trigger_s_first_firing_is_a_sample_and_its_wait_is_no_pause,
          the_trigger_s_period_follows_what_a_firing_costs,
          time_in_the_kernel_does_not_put_short_bursts_out_of_reach,
          a_thread_that_was_not_at_work_is_waiting, waiting_for_a_core_is_neither_work_nor_a_pause,
          a_call_that_can_wait_is_work_only_if_the_thread_did_not_sleep,
          a_long_call_stands_for_the_ticks_during_it,
          among_short_bursts_on_crowded_cores_the_fair_core_depends_on_priority,
          the_way_back_from_a_stop_is_not_the_program_s_time_in_the_kernel,
          the_rate_drops_as_far_as_the_limit_on_pauses_needs)
