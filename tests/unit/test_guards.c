/* Which calls an interrupt may have spoiled, and which threads are fit to be stopped. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "sampler/fragile.h"
#include "sampler/habits.h"
#include "unit.h"
#include "util/clock.h"

#define MS NS_PER_MS

static const struct {
    struct syscall_state call;
    int64_t result;
    enum descriptor_kind kind;
    bool is_disturbed;
} outcomes[] = {
    {{SYS_read, {3, 0, 8192}}, 4096, DESCRIPTOR_ENDLESS, true},
    {{SYS_read, {3, 0, 8192}}, 8192, DESCRIPTOR_ENDLESS, false},
    {{SYS_read, {3, 0, 8192}}, 4096, DESCRIPTOR_FILE, false},
    {{SYS_read, {3, 0, 8192}}, 4096, DESCRIPTOR_BLOCKING, false},
    {{SYS_read, {3, 0, 8192}}, 4096, DESCRIPTOR_UNKNOWN, true},
    {{SYS_read, {3, 0, 8192}}, 77, DESCRIPTOR_UNKNOWN, false},
    {{SYS_recvfrom, {3, 0, 8192, MSG_WAITALL}}, 10, DESCRIPTOR_BLOCKING, true},
    {{SYS_write, {3, 0, 8192}}, 10, DESCRIPTOR_BLOCKING, true},
    {{SYS_write, {3, 0, 8192}}, 10, DESCRIPTOR_NONBLOCKING, false},
    {{SYS_write, {3, 0, 8192}}, -ERESTARTSYS, DESCRIPTOR_BLOCKING, false},
    {{SYS_sendto, {3, 0, 8192, MSG_DONTWAIT}}, 10, DESCRIPTOR_BLOCKING, false},
    {{SYS_sendfile, {3, 4, 0, 8192}}, 4096, DESCRIPTOR_FILE, true},
    {{SYS_sendfile, {3, 4, 0, 8192}}, 4096, DESCRIPTOR_NONBLOCKING, false},
    {{SYS_getrandom, {0, 8192}}, 4096, DESCRIPTOR_UNKNOWN, true},
    {{SYS_recvmmsg, {3, 0, 8}}, 2, DESCRIPTOR_BLOCKING, true},
    {{SYS_recvmmsg, {3, 0, 8, MSG_WAITFORONE}}, 2, DESCRIPTOR_BLOCKING, false},
    {{SYS_ioctl, {3}}, -EINTR, DESCRIPTOR_UNKNOWN, true},
    {{SYS_munmap, {0}}, 0, DESCRIPTOR_UNKNOWN, false},
    {{SYSCALL_NONE, {0}}, -EINTR, DESCRIPTOR_UNKNOWN, false},
};

START_TEST(a_short_count_is_harm_only_where_the_caller_would_not_expect_it)
{
    for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
        struct snapshot snapshot = {.syscall = outcomes[i].call};
        ck_assert_msg(fragile_may_be_disturbed(&snapshot, outcomes[i].result, outcomes[i].kind) ==
                          outcomes[i].is_disturbed,
                      "row %zu", i);
    }
}
END_TEST

START_TEST(a_vector_is_added_up_if_it_was_copied)
{
    struct iovec parts[] = {{NULL, 100}, {NULL, 20}};
    struct snapshot snapshot = {.syscall = {SYS_writev, {5, 0x1000, 2}},
                                .ranges = {{0x1000, sizeof(parts), (unsigned char *)parts}},
                                .range_count = 1};
    ck_assert(!fragile_may_be_disturbed(&snapshot, 120, DESCRIPTOR_BLOCKING));
    ck_assert(fragile_may_be_disturbed(&snapshot, 119, DESCRIPTOR_BLOCKING));
    ck_assert_int_eq(fragile_descriptor(&snapshot, 119), 5);
    snapshot.ranges[0].size--;
    ck_assert(fragile_may_be_disturbed(&snapshot, 120, DESCRIPTOR_BLOCKING));
}
END_TEST

START_TEST(only_a_call_that_does_work_can_lose_it_in_a_restart)
{
    ck_assert(fragile_may_lose_work(&(struct syscall_state){SYS_fallocate, {0}}, -ERESTARTNOHAND));
    ck_assert(!fragile_may_lose_work(&(struct syscall_state){SYS_fallocate, {0}}, 0));
    ck_assert(!fragile_may_lose_work(&(struct syscall_state){SYS_futex, {0}}, -ERESTARTSYS));
    ck_assert(!fragile_may_lose_work(&(struct syscall_state){SYS_clone, {0}}, -ERESTARTNOINTR));
}
END_TEST

/** Live for @ms in steps of 20, in each of which the counters grow by @step. */
static void live(struct habits *habits, int ms, struct habit_counters step)
{
    for (; ms > 0; ms -= 20) {
        struct habit_counters now = habits->last;
        now.run_ns += step.run_ns;
        now.delay_ns += step.delay_ns;
        now.runs += step.runs;
        now.sleeps += step.sleeps;
        now.cpu_ticks += step.cpu_ticks;
        now.system_ticks += step.system_ticks;
        habits_update(habits, now);
    }
}

static const struct habit_counters computing = {20 * MS, 0, 1, 0, 2, 0};

START_TEST(a_thread_is_steady_only_while_it_neither_sleeps_nor_calls_nor_queues)
{
    const struct habit_counters others[] = {
        {20 * MS, 0, 20, 20, 2, 0}, {20 * MS, 0, 1, 0, 2, 1}, {10 * MS, 10 * MS, 2, 0, 1, 0}};
    ck_assert(!habits_is_steady(&(struct habits){0}));
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        struct habits habits = {0};
        live(&habits, 1000, computing);
        ck_assert(habits_is_steady(&habits) && habits_only_computes(&habits));
        live(&habits, 500, others[i]);
        ck_assert(!habits_is_steady(&habits));
        ck_assert_int_eq(habits_queues_long(&habits), i == 2);
        ck_assert_int_eq(habits_only_computes(&habits), i == 2);
    }
}
END_TEST

START_TEST(a_long_past_soon_gives_way_to_the_present)
{
    struct habits habits = {0};
    habits_update(
        &habits, (struct habit_counters){3600 * NS_PER_S, 0, 100000000, 100000000, 360000, 300000});
    ck_assert(!habits_can_be_caught(&habits, 50 * NS_PER_US));
    live(&habits, 1000, computing);
    ck_assert(habits_is_steady(&habits));
}
END_TEST

UNIT_MAIN("guards", a_short_count_is_harm_only_where_the_caller_would_not_expect_it,
          a_vector_is_added_up_if_it_was_copied,
          only_a_call_that_does_work_can_lose_it_in_a_restart,
          a_thread_is_steady_only_while_it_neither_sleeps_nor_calls_nor_queues,
          a_long_past_soon_gives_way_to_the_present)
