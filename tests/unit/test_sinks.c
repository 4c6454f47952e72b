/* What the sinks make of a stream. */
#include "sink/stack_tally.h"
#include "sink/sum.h"
#include "unit.h"

static void send_wall(struct stream *stream, const struct sample_thread *thread, int64_t wall_ns)
{
    struct sample sample = {.thread = thread,
                            .stack = stack_pool_get(&stream->stacks, (uint32_t[]){0}, 1, NULL),
                            .count = 1,
                            .weights = {[WEIGHT_WALL] = wall_ns},
                            .system_ns = wall_ns / 10};
    stream_send_sample(stream, &sample);
    stack_pool_release(&stream->stacks, sample.stack);
}

START_TEST(a_sum_keeps_threads_apart_for_a_period_and_a_tally_adds_the_chosen_ones_for_good)
{
    AUTO(stream_free) struct stream stream = {.catalog = catalog_new()};
    AUTO(sum_free) struct sum sum = sum_open(&stream);
    const char *filters[] = {"work*"};
    AUTO(stack_tally_free) struct stack_tally tally = stack_tally_open(stream.catalog, filters, 1);
    VEC_PUSH(&stream.sinks, &sum.sink);
    VEC_PUSH(&stream.sinks, &tally.sink);
    struct sample_process process = stream_new_process(&stream);
    for (int period = 1; period <= 3; period++) {
        for (int i = 0; i < 10; i++) {
            struct sample_thread thread = stream_new_thread(&stream, &process);
            thread.figures.tid = 7; /* as if it were reused */
            thread.figures.name = i % 2 ? "worker" : "other";
            send_wall(&stream, &thread, 100);
        }
        AUTO(profile_freep) struct profile *recent = sum_take(&sum);
        ck_assert_uint_eq(recent->threads.count, 10);
        ck_assert_uint_eq(recent->stacks.count, 10);
        ck_assert_uint_eq(tally.profile->stacks.count, 1);
        ck_assert_int_eq(tally.profile->stacks.items[0].weights[WEIGHT_WALL], period * 500);
        ck_assert_int_eq(tally.profile->stacks.items[0].system_ns, period * 50);
    }
    /* Nothing of a thread is left in what outlasts a period. */
    ck_assert_uint_eq(stream.catalog->strings.strings.count, 0);
}
END_TEST

START_TEST(voiding_takes_back_only_the_counters_of_one_program)
{
    AUTO(stream_free) struct stream stream = {.catalog = catalog_new()};
    AUTO(sum_free) struct sum sum = sum_open(&stream);
    VEC_PUSH(&stream.sinks, &sum.sink);
    struct sample_process ours = stream_new_process(&stream), other = stream_new_process(&stream);
    uint64_t before_exec = stream.last_id + 1;
    const struct sample_process *owners[] = {&ours, &ours, &other};
    for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
        struct sample_thread thread = stream_new_thread(&stream, owners[i]);
        thread.figures.alloc.bytes = 1000;
        stream_send_thread(&stream, &thread);
    }
    stream_void_counters(&stream, &ours, before_exec);
    for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
        ck_assert_int_eq(sum.profile->threads.items[i].alloc.bytes,
                         i == 1 ? PROFILE_UNKNOWN : 1000);
}
END_TEST

UNIT_MAIN("sinks", a_sum_keeps_threads_apart_for_a_period_and_a_tally_adds_the_chosen_ones_for_good,
          voiding_takes_back_only_the_counters_of_one_program)
