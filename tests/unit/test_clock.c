/* A clock's ring and its records, made up here as the kernel lays them out. */
#include <fcntl.h>
#include <linux/perf_event.h>

#include "../fuzz/firing.h"
#include "sampler/ring.h"
#include "sampler/task_clock.h"
#include "sampler/thread_files.h"
#include "unit.h"
#include "util/memory.h"
#include "util/random.h"

#define STACK_WORDS 8

#ifdef __aarch64__
enum {
    FIRING_FP = 129,
    FIRING_SP = 131
}; /* perf counts x0 to x30, sp, pc */
#else
enum {
    FIRING_FP = 106,
    FIRING_SP = 107
}; /* perf counts ax, bx, cx, dx, si, di, bp, sp, ip */
#endif

/** In the kernel's order, its registers are 100, 101 and so on. Returns how many words it has. */
static size_t make_firing(uint64_t *words, size_t chain_length, uint64_t filled_bytes)
{
    size_t count = 1;
    words[count++] = UINT64_C(8) << 32 | 7; /* tid and pid */
    words[count++] = 1234;
    words[count++] = chain_length ? chain_length + 1 : 0;
    for (size_t i = 0; chain_length && i <= chain_length; i++)
        words[count++] = i ? 0xf000 + i : (uint64_t)PERF_CONTEXT_KERNEL;
    words[count++] = PERF_SAMPLE_REGS_ABI_64;
    for (uint64_t i = 0; i < REGISTER_COUNT; i++)
        words[count++] = 100 + i;
    words[count++] = STACK_WORDS * sizeof(*words);
    for (uint64_t i = 0; i < STACK_WORDS; i++)
        words[count++] = 500 + i;
    words[count++] = filled_bytes;
    struct perf_event_header header = {
        PERF_RECORD_SAMPLE, chain_length ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        count * sizeof(*words)};
    memcpy(words, &header, sizeof(header));
    return count;
}

START_TEST(a_firing_has_only_the_part_of_the_stack_that_was_filled)
{
    uint64_t words[64], word;
    struct firing firing;
    const struct snapshot *snapshot = &firing.snapshot;
    for (size_t chain = 0; chain < 3; chain++) {
        size_t size = make_firing(words, chain, 24) * sizeof(*words);
        ck_assert_int_eq(firing_parse(words, size, true, &firing), RECORD_FIRING);
        ck_assert(firing.pid == 7 && firing.tid == 8 && snapshot->time_ns == 1234);
        ck_assert_int_eq(firing.in_kernel, chain > 0);
        ck_assert_int_eq(snapshot->registers.value[REGISTER_FP], FIRING_FP);
        ck_assert_int_eq(snapshot->registers.value[REGISTER_PC], FIRING_SP + 1);
        ck_assert(snapshot_read(snapshot, FIRING_SP + 16, &word, sizeof(word)) && word == 502);
        ck_assert(!snapshot_holds(snapshot, FIRING_SP + 24));
        ck_assert(!snapshot_holds(snapshot, FIRING_SP - 1));
        const struct snapshot_extra *extra = snapshot_find_extra(snapshot, EXTRA_KERNEL_CHAIN);
        ck_assert_int_eq(extra ? extra->size : 0, chain * sizeof(*words));
        ck_assert(!extra || (memcpy(&word, extra->bytes, sizeof(word)) && word == 0xf001));
    }
}
END_TEST

START_TEST(no_damage_makes_a_firing_point_outside_its_record)
{
    uint64_t seed = 1, words[64];
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        size_t count = make_firing(words, random_below(&seed, 4), 8), size = count * sizeof(*words);
        words[random_below(&seed, count)] = random_next(&seed) >> random_below(&seed, 64);
        size -= round % 4 ? 0 : random_below(&seed, size);
        unsigned char *exact = memcpy(mem_alloc(size, 1), words, size);
        accepted += exercise_firing(exact, size, true);
        free(exact);
    }
    ck_assert(accepted > 5000 && accepted < 15000);
}
END_TEST

START_TEST(records_come_out_of_a_ring_whole_wherever_they_wrap)
{
    static struct perf_event_mmap_page control;
    static unsigned char data[1024], scratch[RING_MAX_RECORD_BYTES];
    struct ring ring = {&control, data, sizeof(data), 0, 0};
    uint64_t seed = 2, words[2][64];
    for (int round = 0; round < 1000; round++) {
        size_t sizes[2], size;
        for (size_t i = 0; i < 2; i++) {
            sizes[i] = make_firing(words[i], random_below(&seed, 9), round) * sizeof(uint64_t);
            for (size_t at = 0; at < sizes[i]; at++)
                data[control.data_head++ % sizeof(data)] = ((unsigned char *)words[i])[at];
        }
        ring_begin(&ring);
        for (size_t i = 0; i < 2; i++) {
            uint64_t start = ring.next;
            const void *record = ring_next(&ring, scratch, &size);
            ck_assert_int_eq(size, sizes[i]);
            ck_assert_mem_eq(record, words[i], size);
            ck_assert_msg(control.data_tail == start, "it may be overwritten while it is read");
        }
        ck_assert_ptr_null(ring_next(&ring, scratch, &size));
        ck_assert_int_eq(control.data_tail, control.data_head);
    }
}
END_TEST

static void write_firing(struct ring *ring, int64_t time_ns)
{
    uint64_t words[64];
    size_t size = make_firing(words, 0, 8) * sizeof(*words);
    words[2] = time_ns;
    memcpy((void *)(ring->data + ring->control->data_head), words, size);
    ring->control->data_head += size;
}

START_TEST(a_firing_counts_for_the_period_that_it_came_in)
{
    static struct perf_event_mmap_page control;
    static uint64_t data[128];
    static struct task_clocks clocks = {
        .setting = {.with_kernel_chain = true, .period_ns = 40 * NS_PER_MS}};
    struct sampler_process process = {.called_exec = true}; /* so that nothing is sent */
    struct sampler_thread thread = {
        .owner = &process,
        .clock = {.fd = open("/dev/null", O_RDONLY),
                  .ring = {&control, (unsigned char *)data, sizeof(data), 0, 0},
                  .period_ns = 10 * NS_PER_MS},
    };
    int64_t before_change_ns = clock_now_ns() - 1;
    task_clock_drain(&clocks, &thread);
    ck_assert_int_gt(thread.clock.period_ns, 30 * NS_PER_MS);

    write_firing(&thread.clock.ring, before_change_ns);
    write_firing(&thread.clock.ring, clock_now_ns() + thread.clock.period_ns);
    task_clock_drain(&clocks, &thread);
    ck_assert_int_eq(thread.clock.run_ns, 10 * NS_PER_MS + thread.clock.period_ns);
}
END_TEST

START_TEST(a_clock_that_ran_ahead_of_its_thread_is_set_back)
{
    struct priority priority = {0};
    struct sampler_process process = {.priority = &priority};
    struct sampler_thread thread = {
        .owner = &process,
        .schedstat_fd = open("/proc/thread-self/schedstat", O_RDONLY),
        .clock = {.fd = open("/dev/null", O_RDONLY), .run_ns = 3600 * NS_PER_S},
    };
    ck_assert(thread_files_read_sched(&thread));
    ck_assert_int_le(thread.clock.run_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID));
}
END_TEST

UNIT_MAIN("clock", a_firing_has_only_the_part_of_the_stack_that_was_filled,
          no_damage_makes_a_firing_point_outside_its_record,
          records_come_out_of_a_ring_whole_wherever_they_wrap,
          a_firing_counts_for_the_period_that_it_came_in,
          a_clock_that_ran_ahead_of_its_thread_is_set_back)
