/* Seeded properties of time in a profile: its history, narrowing, and times as text. */
#include "profile/merge.h"
#include "profile/narrow.h"
#include "report/condition.h"
#include "report/measure.h"
#include "report/times.h"
#include "unit.h"
#include "util/random.h"

#define MS NS_PER_MS
#define STACKS 40

static struct timed_sample running(uint32_t stack, int64_t start_ns, int64_t length_ns)
{
    return (struct timed_sample){
        start_ns,       length_ns, stack,
        THREAD_RUNNING, 1,         {length_ns, length_ns, PROFILE_UNKNOWN, PROFILE_UNKNOWN},
        PROFILE_UNKNOWN};
}

START_TEST(a_history_of_days_keeps_its_bound_its_sums_and_the_place_of_a_rare_stack)
{
    uint64_t seed = 1;
    struct history history = {.resolution_ns = HISTORY_FINEST_NS};
    const int64_t rare_ns = 1234567 * MS, end_ns = 2 * 86400 * NS_PER_S;
    int64_t sums[STACKS] = {[0] = 10 * MS};
    history_add(&history, running(0, rare_ns, 10 * MS), STACKS);
    for (int64_t now_ns = 0; now_ns < end_ns; now_ns += 100 * MS) {
        uint32_t stack = 1 + random_below(&seed, STACKS - 1);
        int64_t length_ns = 1 + (int64_t)random_below(&seed, 20 * MS);
        history_add(&history, running(stack, now_ns, length_ns), STACKS);
        sums[stack] += length_ns;
        if (history.samples.count > 2 * (size_t)(STACKS + HISTORY_SPARE_SAMPLES))
            ck_abort_msg("%zu samples", history.samples.count);
    }
    /* A thousand cells for each stack would have fitted. */
    ck_assert_int_gt(history.resolution_ns, HISTORY_FINEST_NS);
    ck_assert_int_lt(history.resolution_ns, end_ns / 500);
    VEC_FOREACH (sample, &history.samples) {
        sums[sample->stack] -= sample->weights[WEIGHT_CPU];
        if (!sample->stack)
            ck_assert_int_le(llabs(sample->start_ns - rare_ns), history.resolution_ns);
    }
    for (int i = 0; i < STACKS; i++)
        ck_assert_int_eq(sums[i], 0);
    VEC_FREE(&history.samples);
}
END_TEST

/** Ten seconds of one thread, in samples of up to half a second. */
static struct profile *random_profile(uint64_t *seed, int64_t start_ns)
{
    struct profile *profile = profile_new();
    profile->start_time_ns = start_ns;
    profile->duration_ns = 10 * NS_PER_S;
    profile->history.resolution_ns = HISTORY_FINEST_NS;
    profile_add_process(profile);
    struct profile_process *process = profile->processes.items;
    process->pid = 7;
    process->observed_ns = process->last_seen_ns = profile->duration_ns;
    profile_add_thread(profile, 0);
    for (int64_t now_ns = 0, length_ns; now_ns < profile->duration_ns; now_ns += length_ns) {
        length_ns = 1 + (int64_t)random_below(seed, 500 * MS);
        length_ns = MIN(length_ns, profile->duration_ns - now_ns);
        uint32_t location =
            catalog_locate(profile->catalog, PROFILE_NONE, random_below(seed, 5), false);
        uint32_t stack = profile_find_stack(profile, 0, &location, 1, NULL);
        profile_accumulate(&profile->stacks.items[stack].weights[WEIGHT_CPU], length_ns);
        profile_accumulate(&profile->stacks.items[stack].weights[WEIGHT_WALL], length_ns);
        history_add(&profile->history, running(stack, now_ns, length_ns), profile->stacks.count);
    }
    return profile;
}

START_TEST(any_part_of_a_merge_of_a_busy_thread_weighs_as_much_as_it_is_long)
{
    const int64_t start_ns = 1700000000 * NS_PER_S;
    for (uint64_t round = 0, seed = 2; round < 300; round++) {
        int64_t gap_ns = (int64_t)random_below(&seed, 86400 * NS_PER_S);
        AUTO(profile_freep) struct profile *first = random_profile(&seed, start_ns);
        AUTO(profile_freep)
        struct profile *second = random_profile(&seed, start_ns + 10 * NS_PER_S + gap_ns);
        AUTO(profile_freep)
        struct profile *part = profile_merge((struct profile *[]){second, first}, 2);
        ck_assert_int_eq(part->duration_ns, 20 * NS_PER_S);

        int64_t from_ns = (int64_t)random_below(&seed, 19 * NS_PER_S);
        int64_t length_ns = 1 + (int64_t)random_below(&seed, 20 * NS_PER_S - from_ns);
        int64_t from_time_ns = start_ns + from_ns + (from_ns >= 10 * NS_PER_S ? gap_ns : 0);
        ck_assert_int_eq(profile_offset_of(part, from_time_ns), from_ns);
        profile_narrow(part, from_ns, from_ns + length_ns);
        ck_assert_int_eq(part->start_time_ns, from_time_ns);
        ck_assert_double_eq_tol(measure_total(MEASURE_CPU, part), (double)length_ns, 3);
    }
}
END_TEST

START_TEST(a_time_that_is_shown_reads_back_with_or_without_its_date)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    profile->duration_ns = 3600 * NS_PER_S;
    for (uint64_t round = 0, seed = 3; round < 5000; round++) {
        profile->start_time_ns = (int64_t)(100000000 + random_below(&seed, 4000000000000)) * MS;
        int64_t offset_ns = (int64_t)random_below(&seed, 360000) * 10 * MS;
        struct short_text utc = times_utc_text(profile->start_time_ns + offset_ns);
        struct short_text offset = times_offset_text(offset_ns);
        const char *texts[] = {offset.text, utc.text, strchr(utc.text, 'T') + 1};
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
            struct time_point point;
            ck_assert_msg(times_parse(texts[i], &point), "%s", texts[i]);
            ck_assert_int_le(llabs(times_locate(profile, point) - offset_ns), 1);
        }
    }
}
END_TEST

START_TEST(a_time_that_does_not_exist_or_is_not_in_utc_is_refused)
{
    static const char *const texts[] = {"",
                                        "-1s",
                                        "25:00",
                                        "04:12:75",
                                        "04:12:",
                                        "2026-03-01",
                                        "2026-02-30T04:12:09Z",
                                        "2026-03-01T04:12:09+02:00",
                                        "9999-03-01T04:12:09Z"};
    struct time_point point;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(!times_parse(texts[i], &point), "%s", texts[i]);
}
END_TEST

START_TEST(a_condition_has_the_limit_that_was_typed_and_takes_nothing_behind_it)
{
    static const struct {
        const char *start, *unit;
        enum condition_kind kind;
        double factor;
    } forms[] = {
        {"cpu>", "", CONDITION_CPU, 1e7},
        {"process-cpu > ", "%", CONDITION_PROCESS_CPU, 1e7},
        {"alloc>", "MiB/s", CONDITION_ALLOC, 1 << 20},
        {"rss>", "GB", CONDITION_RSS, 1e9},
        {"growth>", "K", CONDITION_GROWTH, 1024},
        {"blocked>", "ms", CONDITION_BLOCKED, 1e6},
    };
    for (uint64_t round = 0, seed = 4; round < 3000; round++) {
        size_t form = round % ARRAY_SIZE(forms);
        double number = (double)(1 + random_below(&seed, 99999)) / 4;
        AUTO_FREE char *text = mem_printf("%s%.2f%s", forms[form].start, number, forms[form].unit);
        struct condition condition;
        ck_assert_msg(condition_parse(text, &condition), "%s", text);
        ck_assert_int_eq(condition.kind, forms[form].kind);
        ck_assert_double_eq_tol(condition.limit / forms[form].factor, number, 1e-6);
        AUTO_FREE char *longer = mem_printf("%s%c", text, "x>,-"[random_below(&seed, 4)]);
        ck_assert_msg(!condition_parse(longer, &condition), "%s", longer);
    }
}
END_TEST

UNIT_MAIN("time", a_history_of_days_keeps_its_bound_its_sums_and_the_place_of_a_rare_stack,
          any_part_of_a_merge_of_a_busy_thread_weighs_as_much_as_it_is_long,
          a_time_that_is_shown_reads_back_with_or_without_its_date,
          a_time_that_does_not_exist_or_is_not_in_utc_is_refused,
          a_condition_has_the_limit_that_was_typed_and_takes_nothing_behind_it)
