#include "recorder/ledger.h"
#include "unit.h"
#include "util/clock.h"
#include "util/random.h"

#define MS NS_PER_MS

static struct profile *profile;
static struct ledger ledger;

static void begin(void)
{
    profile = profile_new();
    ledger = ledger_open(profile, profile_add_thread(profile, PROFILE_NONE), 0, 0);
    for (uint64_t address = 0; address < 2; address++) {
        uint32_t location = profile_locate(profile, PROFILE_NONE, address, false);
        profile_find_stack(profile, 0, &location, 1, NULL);
    }
}

static void look(enum sample_kind kind, uint32_t stack, int64_t time_ns, int64_t run_ns)
{
    struct thread_event event = {.kind = kind, .span_ns = 10 * MS, .totals.run_ns = run_ns};
    ledger_enter(&ledger, &event, stack, time_ns);
}

/** Close the ledger, and compare the CPU time of both stacks and what is unplaced. */
static void expect_cpu(int64_t first_ns, int64_t second_ns, int64_t unplaced_ns)
{
    ledger_close(&ledger, 0);
    ck_assert_int_eq(MAX(profile->stacks.items[0].weights[WEIGHT_CPU], 0), first_ns);
    ck_assert_int_eq(MAX(profile->stacks.items[1].weights[WEIGHT_CPU], 0), second_ns);
    ck_assert_int_eq(profile->threads.items[0].unplaced_cpu_ns, unplaced_ns);
    profile_free(profile);
}

START_TEST(a_wait_gets_wall_time_and_no_cpu_time)
{
    begin();
    look(SAMPLE_RUNNING, 0, 0, 0);
    look(SAMPLE_WAITING, 1, 10 * MS, 7 * MS);
    ledger_settle(&ledger, 100 * MS);
    ck_assert_int_eq(profile->stacks.items[0].weights[WEIGHT_WALL], 10 * MS);
    ck_assert_int_eq(profile->stacks.items[1].weights[WEIGHT_WALL], 90 * MS);
    expect_cpu(7 * MS, 0, 0);
}
END_TEST

START_TEST(without_a_running_sample_cpu_time_is_unplaced)
{
    begin();
    look(SAMPLE_WAITING, 1, 10 * MS, 7 * MS);
    expect_cpu(0, 0, 7 * MS);
}
END_TEST

START_TEST(a_missed_sample_keeps_its_share_unplaced)
{
    begin();
    look(SAMPLE_RUNNING, 0, 10 * MS, 10 * MS);
    look(SAMPLE_MISSED, PROFILE_NONE, 20 * MS, 20 * MS);
    expect_cpu(10 * MS, 0, 10 * MS);
}
END_TEST

START_TEST(queued_samples_count_only_alone)
{
    begin();
    look(SAMPLE_QUEUED, 1, 10 * MS, 4 * MS);
    ledger_settle(&ledger, 10 * MS);
    look(SAMPLE_QUEUED, 1, 20 * MS, 8 * MS);
    look(SAMPLE_RUNNING, 0, 30 * MS, 12 * MS);
    expect_cpu(8 * MS, 4 * MS, 0);
}
END_TEST

START_TEST(no_cpu_time_is_lost_or_made_up)
{
    uint64_t seed = 1;
    int64_t run_ns = 0, in_timeline_ns = 0;
    begin();
    for (int64_t tick = 1; tick <= 5000; tick++) {
        enum sample_kind kind = random_below(&seed, SAMPLE_MISSED + 1);
        bool has_stack = kind != SAMPLE_NONE && kind != SAMPLE_MISSED;
        run_ns += (int64_t)random_below(&seed, 10 * MS);
        look(kind, has_stack ? random_below(&seed, 2) : PROFILE_NONE, tick * 10 * MS, run_ns);
    }
    ledger_close(&ledger, 0);
    const struct profile_thread *thread = &profile->threads.items[0];
    for (int bucket = 0; bucket < TIMELINE_BUCKETS; bucket++)
        in_timeline_ns += thread->timeline.series[TIMELINE_CPU_NS][bucket];
    ck_assert_int_eq(in_timeline_ns, run_ns);
    ck_assert_int_eq(profile->stacks.items[0].weights[WEIGHT_CPU] +
                         profile->stacks.items[1].weights[WEIGHT_CPU] + thread->unplaced_cpu_ns,
                     run_ns);
    profile_free(profile);
}
END_TEST

UNIT_MAIN("ledger", a_wait_gets_wall_time_and_no_cpu_time,
          without_a_running_sample_cpu_time_is_unplaced, a_missed_sample_keeps_its_share_unplaced,
          queued_samples_count_only_alone, no_cpu_time_is_lost_or_made_up)
