#include <sys/mman.h>
#include <time.h>

#include "../fuzz/model_heap.h"
#include "heap/growth.h"
#include "unit.h"

#define SEEDS 300
#define AUTO_CONTENTS AUTO(heap_contents_free)

/** The bytes of live blocks in the arenas that the rows lack, and those that they make up. */
static void count_errors(const struct model_heap *model, const struct heap_contents *contents,
                         int64_t *missed_bytes, int64_t *invented_bytes)
{
    int64_t counts[ARRAY_SIZE(model->live_counts)] = {0};
    *missed_bytes = *invented_bytes = 0;
    VEC_FOREACH (row, &contents->sizes) {
        if (row->size <= MODEL_MAX_SIZE)
            counts[row->size / CHUNK_ALIGNMENT] = row->count;
        else if (row->size != MODEL_END - MODEL_MAPPED)
            *invented_bytes += row->bytes;
    }
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        int64_t excess = (counts[i] - model->live_counts[i]) * (int64_t)(i * CHUNK_ALIGNMENT);
        *(excess > 0 ? invented_bytes : missed_bytes) += llabs(excess);
    }
}

START_TEST(a_sound_heap_is_counted_exactly)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE struct model_heap *model = model_new(seed);
        AUTO_CONTENTS struct heap_contents contents = {0};
        ck_assert(model_survey(model, &contents));
        int64_t missed, invented;
        count_errors(model, &contents, &missed, &invented);
        ck_assert_int_eq(missed + invented, 0);
        ck_assert_int_eq(contents.total.free_bytes, model->free_bytes);
        ck_assert_int_eq(contents.total.unwalked_bytes + contents.unfound_bytes, 0);
    }
}

START_TEST(swapped_pages_are_passed_and_counted_as_unwalked)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE struct model_heap *model = model_new(seed);
        model->is_swapped[3 + seed % 16] = model->is_swapped[28 + seed % 23] = true;
        model->is_swapped[(MODEL_MAPPED - MODEL_BASE) / MODEL_PAGE] = true;
        AUTO_CONTENTS struct heap_contents contents = {0};
        ck_assert(model_survey(model, &contents));
        int64_t missed, invented;
        count_errors(model, &contents, &missed, &invented);
        ck_assert_int_le(missed, contents.total.unwalked_bytes);
        ck_assert_int_ge(contents.total.unwalked_bytes, 2 * MODEL_PAGE);
        ck_assert_int_le(contents.total.unwalked_bytes, 4 * MODEL_PAGE);
        ck_assert_int_eq(contents.unfound_bytes, MODEL_END - MODEL_MAPPED);
        /* Freed blocks pass for live ones if their list leads through a swapped page. */
        ck_assert(!invented || contents.has_broken_lists);
    }
}

START_TEST(without_its_variables_a_heap_is_unknown)
{
    AUTO_FREE struct model_heap *model = model_new(1);
    AUTO_CONTENTS struct heap_contents contents = {0};
    model->is_swapped[(MODEL_MAIN_ARENA - MODEL_BASE) / MODEL_PAGE] = true;
    ck_assert(!model_survey(model, &contents));

    memset(model->is_swapped, 0, sizeof(model->is_swapped));
    *model_word(model, MODEL_ARENA + model_layout.next) = MODEL_ARENA;
    ck_assert(!model_survey(model, &contents));
}

/** model_survey() checks the sums. */
START_TEST(damage_never_makes_the_figures_absurd)
{
    size_t read = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        AUTO_FREE struct model_heap *model = model_new(seed);
        uint64_t random = seed;
        for (uint64_t edits = random_below(&random, 2000); edits; edits--) {
            uint64_t value = random_next(&random) >> random_below(&random, 64);
            model->words[random_below(&random, ARRAY_SIZE(model->words))] =
                edits % 2 ? value : MODEL_BASE + (value & 0x3fff0);
        }
        AUTO_CONTENTS struct heap_contents contents = {0};
        read += model_survey(model, &contents);
    }
    ck_assert_uint_gt(read, SEEDS / 2);
}

static void add_blocks(struct heap_survey *survey, int64_t size, int64_t count)
{
    survey->has_glibc = survey->has_contents = true;
    VEC_PUSH(&survey->contents.sizes,
             (struct heap_row){.size = size, .count = count, .bytes = size * count});
    survey->contents.total.in_use_bytes += size * count;
}

START_TEST(buffers_that_move_are_growth_however_many)
{
    for (int64_t buffers = 1; buffers < 100; buffers++) {
        AUTO(heap_survey_free) struct heap_survey before = {0}, after = {0};
        for (int64_t i = 0; i < buffers; i++) {
            add_blocks(&before, (int64_t)MIB + 16 * i, 1);
            add_blocks(&after, (int64_t)(3 * MIB) + 16 * i, 1);
        }
        ck_assert_int_eq(heap_growth_between(&before, &after).trend, TREND_GROWING);
        ck_assert_uint_eq(after.contents.sizes.count, 2 * buffers);
    }
}

START_TEST(blocks_that_come_and_go_are_not)
{
    size_t false_alarms = 0;
    for (uint64_t round = 0, random = 0; round < SEEDS; round++) {
        AUTO(heap_survey_free) struct heap_survey before = {0}, after = {0};
        for (int64_t size = 32; size < 8000; size += 16) {
            add_blocks(&before, size, 1 + (int64_t)random_below(&random, 50));
            add_blocks(&after, size, 1 + (int64_t)random_below(&random, 50));
        }
        false_alarms += heap_growth_between(&before, &after).trend != TREND_STEADY;
    }
    ck_assert_uint_le(false_alarms, SEEDS / 100);
}

static int made_up_pagemap, waits, waits_until_moved;

static void set_first_entry(int bit)
{
    uint64_t entry = UINT64_C(1) << bit;
    ck_assert(pwrite(made_up_pagemap, &entry, sizeof(entry), 0) == sizeof(entry));
}

/** In place of libc's, so that the page arrives while it is waited for. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int nanosleep(const struct timespec *time, struct timespec *left)
{
    (void)time, (void)left;
    if (++waits == waits_until_moved)
        set_first_entry(63);
    return 0;
}

START_TEST(a_page_that_is_being_moved_is_waited_for_and_a_swapped_one_only_once)
{
    AUTO(process_close) struct process process;
    ck_assert(!process_open(getpid(), &process));
    struct pages pages;
    pages_init(&pages, &process);
    pages.pagemap_fd = made_up_pagemap = memfd_create("pagemap", 0);
    pages.awaits_moves = true;
    waits_until_moved = 3;
    set_first_entry(62);
    ck_assert_int_eq(pages_state(&pages, 0), PAGE_RESIDENT);

    set_first_entry(62);
    ck_assert_int_eq(pages_state(&pages, 0), PAGE_LOST);
    waits = 0;
    ck_assert_int_eq(pages_state(&pages, 0), PAGE_LOST);
    ck_assert_int_eq(waits, 0);
    close(made_up_pagemap);
}

UNIT_MAIN("heap", a_sound_heap_is_counted_exactly, swapped_pages_are_passed_and_counted_as_unwalked,
          without_its_variables_a_heap_is_unknown, damage_never_makes_the_figures_absurd,
          buffers_that_move_are_growth_however_many, blocks_that_come_and_go_are_not,
          a_page_that_is_being_moved_is_waited_for_and_a_swapped_one_only_once)
