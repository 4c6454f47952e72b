#include "recorder/ledger.h"
#include "sink/sum.h"
#include "unit.h"
#include "util/clock.h"
#include "util/random.h"

#define MS NS_PER_MS

static struct stream stream;
static struct sum sum;
static struct sample_process process;
static struct sample_thread thread;
static struct ledger ledger;

static void begin(void)
{
    stream = (struct stream){.catalog = catalog_new()};
    sum = sum_open(&stream);
    VEC_PUSH(&stream.sinks, &sum.sink);
    process = stream_new_process(&stream);
    thread = stream_new_thread(&stream, &process);
    ledger = ledger_open(&stream, &thread, 0);
    stream_send_thread(&stream, &thread);
}

static void end(void)
{
    ledger_free(&ledger);
    stream_free_thread(&stream, &thread);
    ck_assert_msg(!stream.stacks.by_hash.count, "a stack still has a user");
    sum_free(&sum);
    stream_free(&stream);
}

/** A stack is known by its only location. */
static void enter(struct thread_event event, uint32_t stack, int64_t time_ns)
{
    event.period_ns = 10 * MS;
    ledger_enter(&ledger, &event,
                 stack == PROFILE_NONE ? NULL : stack_pool_get(&stream.stacks, &stack, 1, NULL),
                 time_ns);
}

static void tick(enum sample_kind kind, uint32_t stack, int64_t time_ns, int64_t run_ns)
{
    enter((struct thread_event){.kind = kind, .totals.run_ns = run_ns}, stack, time_ns);
}

static const struct profile_stack *summed(uint32_t stack)
{
    uint32_t index = profile_find_stack(sum.profile, 0, &stack, 1, NULL);
    return &sum.profile->stacks.items[index];
}

static int64_t weight(uint32_t stack, enum profile_weight kind)
{
    int64_t amount = summed(stack)->weights[kind];
    return MAX(amount, 0);
}

/** Close the ledger, and compare the CPU time of both stacks and what is unplaced. */
static void expect_cpu(int64_t first_ns, int64_t second_ns, int64_t unplaced_ns)
{
    ledger_close(&ledger, 0);
    ck_assert_int_eq(weight(0, WEIGHT_CPU), first_ns);
    ck_assert_int_eq(weight(1, WEIGHT_CPU), second_ns);
    ck_assert_int_eq(thread.figures.unplaced_cpu_ns, unplaced_ns);
    end();
}

START_TEST(a_wait_gets_wall_time_and_no_cpu_time)
{
    begin();
    tick(SAMPLE_RUNNING, 0, 0, 0);
    tick(SAMPLE_WAITING, 1, 10 * MS, 7 * MS);
    ledger_flush(&ledger, 100 * MS);
    ck_assert_int_eq(weight(0, WEIGHT_WALL), 10 * MS);
    ck_assert_int_eq(weight(1, WEIGHT_WALL), 90 * MS);
    expect_cpu(7 * MS, 0, 0);
}
END_TEST

START_TEST(without_a_running_sample_cpu_time_is_unplaced)
{
    begin();
    tick(SAMPLE_WAITING, 1, 10 * MS, 7 * MS);
    expect_cpu(0, 0, 7 * MS);
}
END_TEST

START_TEST(a_missed_sample_keeps_its_share_unplaced)
{
    begin();
    tick(SAMPLE_RUNNING, 0, 10 * MS, 10 * MS);
    tick(SAMPLE_MISSED, PROFILE_NONE, 20 * MS, 20 * MS);
    expect_cpu(10 * MS, 0, 10 * MS);
}
END_TEST

START_TEST(queued_samples_count_only_alone)
{
    begin();
    tick(SAMPLE_QUEUED, 1, 10 * MS, 4 * MS);
    ledger_flush(&ledger, 10 * MS);
    tick(SAMPLE_QUEUED, 1, 20 * MS, 8 * MS);
    tick(SAMPLE_RUNNING, 0, 30 * MS, 12 * MS);
    expect_cpu(8 * MS, 4 * MS, 0);
}
END_TEST

/** A thread that is runnable for 200 ms, and runs for half of that. */
static void run_by_clock(const enum sample_kind *kinds, const uint32_t *stacks, size_t count)
{
    begin();
    tick(SAMPLE_RUNNABLE, PROFILE_NONE, 0, 0);
    for (size_t i = 0; i < count; i++)
        tick(kinds[i], stacks[i], 200 * MS, 100 * MS);
    ledger_flush(&ledger, 200 * MS);
}

START_TEST(stops_stand_in_for_a_clock_s_samples_but_never_change_the_kernel_s_share)
{
    for (size_t stops = 1; stops <= 5; stops++) {
        enum sample_kind kinds[9] = {SAMPLE_KERNEL, SAMPLE_BACKUP, SAMPLE_BACKUP, SAMPLE_BACKUP};
        uint32_t stacks[9] = {0, 2, 2, 2};
        for (size_t i = 4; i < 4 + stops; i++)
            kinds[i] = SAMPLE_TRIGGERED, stacks[i] = 1;
        run_by_clock(kinds, stacks, 4 + stops);
        ck_assert_int_eq(summed(0)->system_ns, 25 * MS);
        ck_assert_int_eq(weight(0, WEIGHT_WALL), 50 * MS);
        /* A single stop is too few for three. */
        ck_assert_double_eq(summed(1)->samples, stops == 1 ? 0 : stops);
        ck_assert_double_eq(summed(2)->samples, stops == 1 ? 3 : 0);
        expect_cpu(25 * MS, stops == 1 ? 0 : 75 * MS, 0);
    }
}
END_TEST

START_TEST(a_clock_that_cannot_see_the_kernel_is_not_stretched_over_it)
{
    run_by_clock((enum sample_kind[]){SAMPLE_ONLY_USER, SAMPLE_ONLY_USER}, (uint32_t[]){0, 1}, 2);
    ck_assert_int_eq(weight(0, WEIGHT_WALL), 20 * MS);
    expect_cpu(10 * MS, 10 * MS, 80 * MS);
}
END_TEST

START_TEST(a_clock_s_sample_that_is_read_late_leaves_a_wait_going_on)
{
    begin();
    tick(SAMPLE_WAITING, 1, 10 * MS, 0);
    tick(SAMPLE_USER, 0, 5 * MS, 3 * MS);
    ledger_flush(&ledger, 100 * MS);
    ck_assert_int_eq(thread.last_stack->locations[0], 1);
    ck_assert_int_eq(weight(1, WEIGHT_WALL), 100 * MS);
    expect_cpu(3 * MS, 0, 0);
}
END_TEST

START_TEST(no_cpu_time_is_lost_or_made_up)
{
    uint64_t seed = 1;
    int64_t run_ns = 0, in_timeline_ns = 0;
    begin();
    for (int64_t i = 1; i <= 5000; i++) {
        enum sample_kind kind = random_below(&seed, SAMPLE_KIND_COUNT);
        bool has_stack = kind != SAMPLE_NONE && kind != SAMPLE_MISSED && kind != SAMPLE_RUNNABLE;
        run_ns += (int64_t)random_below(&seed, 10 * MS);
        tick(kind, has_stack ? random_below(&seed, 2) : PROFILE_NONE, i * 10 * MS, run_ns);
    }
    ledger_close(&ledger, 0);
    for (int bucket = 0; bucket < TIMELINE_BUCKETS; bucket++)
        in_timeline_ns += thread.figures.timeline.series[TIMELINE_CPU_NS][bucket];
    ck_assert_int_eq(in_timeline_ns, run_ns);
    ck_assert_int_eq(weight(0, WEIGHT_CPU) + weight(1, WEIGHT_CPU) + thread.figures.unplaced_cpu_ns,
                     run_ns);
    end();
}
END_TEST

START_TEST(a_target_in_step_with_jittered_ticks_gets_its_true_wall_time)
{
    uint64_t seed = 1;
    int64_t time_ns = 0;
    begin();
    for (int64_t slot = 0; slot < 20000; slot++) {
        int64_t before_ns = time_ns, phase_ns = (int64_t)random_below(&seed, 10 * MS);
        time_ns = slot * 10 * MS + phase_ns;
        enter((struct thread_event){.kind = SAMPLE_WAITING, .moved_after_ns = before_ns},
              phase_ns >= 3 * MS, time_ns);
    }
    ledger_close(&ledger, time_ns);
    ck_assert_int_eq(weight(0, WEIGHT_WALL) + weight(1, WEIGHT_WALL), time_ns);
    ck_assert_double_eq_tol((double)weight(0, WEIGHT_WALL) / time_ns, 0.3, 0.015);
    end();
}
END_TEST

START_TEST(a_replacement_takes_over_the_sample_and_its_time)
{
    begin();
    tick(SAMPLE_WAITING, 0, 0, 0);
    enter((struct thread_event){.kind = SAMPLE_WAITING, .replaces = true}, 1, 30 * MS);
    ledger_close(&ledger, 50 * MS);
    ck_assert_int_eq(sum.profile->stacks.count, 1);
    ck_assert_double_eq(summed(1)->samples, 1);
    ck_assert_int_eq(weight(1, WEIGHT_WALL), 50 * MS);
    end();
}
END_TEST

START_TEST(each_period_has_only_its_own_time)
{
    begin();
    tick(SAMPLE_RUNNING, 0, 0, 0);
    tick(SAMPLE_WAITING, 1, 10 * MS, 7 * MS);
    ledger_flush(&ledger, 100 * MS);
    profile_free(sum_take(&sum));
    ledger_begin_period(&ledger);

    tick(SAMPLE_RUNNING, 0, 150 * MS, 9 * MS);
    ledger_flush(&ledger, 160 * MS);
    ck_assert_int_eq(thread.figures.cpu_ns, 2 * MS);
    ck_assert_int_eq(weight(1, WEIGHT_WALL), 50 * MS);
    ck_assert_double_eq(summed(1)->samples, 0);
    expect_cpu(2 * MS, 0, 0);
}
END_TEST

UNIT_MAIN("ledger", a_target_in_step_with_jittered_ticks_gets_its_true_wall_time,
          a_replacement_takes_over_the_sample_and_its_time, each_period_has_only_its_own_time,
          a_wait_gets_wall_time_and_no_cpu_time, without_a_running_sample_cpu_time_is_unplaced,
          a_missed_sample_keeps_its_share_unplaced, queued_samples_count_only_alone,
          no_cpu_time_is_lost_or_made_up,
          stops_stand_in_for_a_clock_s_samples_but_never_change_the_kernel_s_share,
          a_clock_that_cannot_see_the_kernel_is_not_stretched_over_it,
          a_clock_s_sample_that_is_read_late_leaves_a_wait_going_on)
