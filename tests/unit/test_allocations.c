/* What the tracker of allocations holds on to, with this process as its target. */
#include <unistd.h>

#include "recorder/allocations.h"
#include "unit.h"
#include "util/clock.h"

#define THREADS_PER_STEP 2000

static void come_and_go(struct allocation_tracker *tracker,
                        const struct allocation_context *context, int threads)
{
    for (int i = 1; i <= threads; i++) {
        struct sample_thread thread = stream_new_thread(context->stream, context->sampled);
        allocation_tracker_touch(tracker, &thread, THREAD_EXISTING, 0);
        allocation_tracker_remove_thread(tracker, &thread);
        if (i % THREADS_PER_STEP == 0)
            allocation_tracker_step(tracker, clock_now_ns());
    }
}

START_TEST(with_no_counters_to_read_nothing_is_kept_of_threads_that_have_exited)
{
    AUTO(process_close) struct process self;
    ck_assert_ptr_null(process_open(getpid(), &self));
    AUTO(stream_free) struct stream stream = {.catalog = catalog_new()};
    struct sample_process sampled = stream_new_process(&stream);
    struct module_cache *cache = module_cache_new(NULL);
    struct allocation_context context = {.stream = &stream,
                                         .sampled = &sampled,
                                         .space = address_space_new(&self, cache),
                                         .options = &(struct allocation_options){0}};
    struct allocation_tracker *tracker = allocation_tracker_new(&context);
    come_and_go(tracker, &context, THREADS_PER_STEP);
    ck_assert_ptr_nonnull(sampled.figures.alloc_unavailable);

    const int threads = 2000000;
    int64_t before = process_residence(&self).rss_bytes;
    come_and_go(tracker, &context, threads);
    ck_assert_int_lt(process_residence(&self).rss_bytes - before, 2 * threads);

    allocation_tracker_free(tracker);
    address_space_free(context.space);
    module_cache_free(cache);
}
END_TEST

UNIT_MAIN("allocations", with_no_counters_to_read_nothing_is_kept_of_threads_that_have_exited)
