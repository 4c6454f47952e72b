/* Go's table, memory profile and goroutines, against models of how it keeps them. */
#include "../fuzz/go_binary.h"
#include "../fuzz/go_model.h"
#include "runtime/go/aarch64_code.h"
#include "runtime/go/buckets.h"
#include "unit.h"
#include "util/bytes.h"
#include "util/random.h"

#define SIZE 48
#define ROUNDS 2000

struct model {
    uint64_t allocations[4], frees[4]; /* the published set, and the three of the cycles */
    uint64_t cycle, allocated, published_kept, pending_kept[3];
};

static void allocate(struct model *model, uint64_t kept, uint64_t garbage)
{
    uint64_t set = (model->cycle + 2) % 3;
    model->allocations[1 + set] += kept + garbage;
    model->pending_kept[set] += kept;
    model->allocated += kept + garbage;
}

/** Marking ends, the set before is published, and the sweep frees this cycle's garbage. */
static void collect(struct model *model)
{
    uint64_t done = ++model->cycle % 3, swept = (model->cycle + 1) % 3;
    model->allocations[0] += model->allocations[1 + done];
    model->frees[0] += model->frees[1 + done];
    model->published_kept += model->pending_kept[done];
    model->allocations[1 + done] = model->frees[1 + done] = model->pending_kept[done] = 0;
    model->frees[1 + swept] = model->allocations[1 + swept] - model->pending_kept[swept];
}

static struct go_counts read_model(const struct model *model, size_t per_set, uint64_t *seed)
{
    uint64_t words[GO_COUNTS_MAX_WORDS];
    for (size_t i = 0; i < GO_COUNTS_MAX_WORDS; i++) {
        size_t set = i / per_set, field = i % per_set;
        words[i] = set >= 4 ? random_next(seed) /* the next bucket */
                            : (field % 2 ? model->frees : model->allocations)[set] *
                                  (field < 2 ? 1 : SIZE);
    }
    ck_assert_uint_eq(go_counts_guess_words(words, SIZE), 4 * per_set);
    struct go_counts counts;
    ck_assert(go_counts_parse(words, 4 * per_set, &counts));
    ck_assert_uint_eq(counts.allocated, model->allocated);
    return counts;
}

START_TEST(only_what_is_kept_counts_as_kept_in_either_layout)
{
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t seed = round, per_set = round % 2 ? 2 : 4;
        uint64_t most_kept = round % 3 ? 50 : 0, most_garbage = round % 5 ? 5000 : 0;
        struct model model = {0};
        allocate(&model, 1000, 0);
        for (uint64_t cycles = random_below(&seed, 4); cycles; cycles--)
            collect(&model);
        struct go_counts start = read_model(&model, per_set, &seed);
        for (uint64_t cycles = random_below(&seed, 9); cycles; cycles--) {
            allocate(&model, random_below(&seed, most_kept), random_below(&seed, most_garbage));
            collect(&model);
        }
        struct go_counts now = read_model(&model, per_set, &seed);
        uint64_t truth = model.published_kept > 1000 ? model.published_kept - 1000 : 0;
        if (!most_garbage)
            ck_assert_uint_eq(go_counts_kept(&start, &now), truth);
        else if (start.judged)
            ck_assert_uint_le(go_counts_kept(&start, &now), truth);
    }
}

START_TEST(garbage_from_a_slow_marking_is_not_kept)
{
    const struct go_counts start = {0};
    const struct go_counts now = {
        .allocated = 6000, .judged = 5000, .freed = 4550, .per_cycle = 1000};
    ck_assert_uint_eq(go_counts_kept(&start, &now), 0);
}

START_TEST(impossible_counts_are_refused)
{
    struct go_counts counts;
    ck_assert(!go_counts_parse((uint64_t[8]){3, 4}, 8, &counts));
    ck_assert(!go_counts_parse((uint64_t[8]){3, 1, UINT64_MAX}, 8, &counts));
    ck_assert_uint_eq(go_counts_guess_words((uint64_t[GO_COUNTS_MAX_WORDS]){0}, SIZE), 0);
}

static void set_stack(struct go_model *model, size_t goroutine, uint64_t address)
{
    for (size_t level = 0; level < MODEL_DEPTH; level++)
        model_set_frame(model, goroutine, level, address);
}

static int64_t count_with(const struct goroutine_census *census, enum finding_kind reason)
{
    int64_t count = 0;
    VEC_FOREACH (group, &census->groups)
        count +=
            group->incomplete_reason && group->incomplete_reason->kind == reason ? group->count : 0;
    return count;
}

START_TEST(goroutines_are_grouped_wherever_their_fields_lie)
{
    for (uint64_t round = 0; round < 200; round++) {
        struct go_model model = model_new(50, round);
        int64_t truth[MODEL_FUNCTIONS] = {0}, running = 0;
        for (uint64_t i = 1, seed = round; i < model.count; i++) {
            static const uint64_t statuses[] = {GO_WAITING, GO_WAITING | 0x1000, GO_DEAD,
                                                GO_RUNNING};
            uint64_t status = statuses[random_below(&seed, ARRAY_SIZE(statuses))];
            uint64_t function = 1 + random_below(&seed, MODEL_FUNCTIONS - 1);
            model_set(&model, i, MODEL_STATUS, 0, status);
            set_stack(&model, i, function * MODEL_FUNCTION_BYTES + 1);
            truth[function] += (status & 0xff) == GO_WAITING;
            running += status == GO_RUNNING;
        }
        truth[1]++;
        AUTO(goroutine_census_free) struct goroutine_census census = {0};
        ck_assert(model_take_census(&model, INT64_MAX, &census));
        ck_assert_int_eq(count_with(&census, FINDING_STACK_ON_THREAD), running);
        VEC_FOREACH (group, &census.groups) {
            ck_assert_str_eq(group->state, group->depth ? "select" : "running");
            if (group->depth)
                truth[census.calls.items[group->first_call].address / MODEL_FUNCTION_BYTES] -=
                    group->count;
        }
        ck_assert_mem_eq(truth, (int64_t[MODEL_FUNCTIONS]){0}, sizeof(truth));
        free(model.memory);
    }
}

struct runner {
    uint64_t seed, address, turns;
    size_t level; /* the next frame to overwrite; 0 while it waits */
};

/** The goroutine wakes, makes its frames those of another function, and waits again. */
static void run_a_little(struct go_model *model)
{
    struct runner *runner = model->context;
    for (uint64_t steps = random_below(&runner->seed, 2) * random_below(&runner->seed, 12); steps;
         steps--) {
        if (!runner->level) {
            model_set(model, 0, MODEL_STATUS, 0, GO_RUNNING);
            runner->address = (1 + random_below(&runner->seed, 2)) * MODEL_FUNCTION_BYTES + 1;
            runner->level = MODEL_DEPTH;
        }
        model_set_frame(model, 0, --runner->level, runner->address);
        if (!runner->level) {
            model_set(model, 0, MODEL_TURNS, 0, ++runner->turns);
            model_set(model, 0, MODEL_STATUS, 0, GO_WAITING);
        }
    }
}

START_TEST(a_stack_is_never_pieced_together_from_two_moments)
{
    size_t whole = 0;
    for (uint64_t round = 0; round < 50000; round++) {
        struct go_model model = model_new(1, 0);
        model.before_read = run_a_little;
        model.context = &(struct runner){.seed = round};
        AUTO(goroutine_census_free) struct goroutine_census census = {0};
        bool is_right = model_take_census(&model, INT64_MAX, &census) && census.groups.count == 1;
        for (size_t level = 1; census.calls.count && level < MODEL_DEPTH; level++)
            is_right &= census.calls.items[level].address == census.calls.items[0].address;
        if (!is_right)
            ck_abort_msg("round %d", (int)round);
        whole += census.calls.count != 0;
        free(model.memory);
    }
    ck_assert_uint_gt(whole, 100);
}

START_TEST(beyond_the_limits_goroutines_are_still_counted)
{
    struct go_model model = model_new(GO_CENSUS_MAX_STACKS + 7, 0);
    for (size_t i = 0; i < model.count; i++)
        set_stack(&model, i, MODEL_FUNCTION_BYTES + 1 + i);
    AUTO(goroutine_census_free) struct goroutine_census varied = {0};
    AUTO(goroutine_census_free) struct goroutine_census late = {0};
    ck_assert(model_take_census(&model, INT64_MAX, &varied) && model_take_census(&model, 0, &late));
    ck_assert_int_eq(count_with(&varied, FINDING_STACK_OVER_LIMIT), 7);
    ck_assert_int_eq(count_with(&late, FINDING_STACK_OVER_LIMIT), model.count);
    free(model.memory);
}

START_TEST(damaged_records_give_no_stack_that_passes_for_whole)
{
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        struct go_model model = model_new(4, round);
        for (int i = 0; i < 8; i++)
            model.memory[random_below(&seed, model.size)] ^= 1 << random_below(&seed, 8);
        AUTO(goroutine_census_free) struct goroutine_census census = {0};
        if (model_take_census(&model, INT64_MAX, &census) && !model_census_is_sound(&census))
            ck_abort_msg("round %d", (int)round);
        free(model.memory);
    }
}

START_TEST(the_table_is_read_wherever_its_parts_lie)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        struct go_binary binary;
        int32_t g_slot = go_binary_make(&binary, seed);
        struct go_reading reading = go_binary_read(&binary);
        ck_assert_str_eq(reading.calls, "main.inlined crosscall2 ");
        ck_assert_int_eq(reading.g_slot, g_slot);
        ck_assert(!reading.has_gap);

        memset(&binary.module[MODEL_FIRST_LATER_WORD], 0, GO_MODULE_LATER_WORDS * sizeof(uint64_t));
        binary.relocations[MODEL_FUNCDATA_RELOCATION].r_addend = 0;
        reading = go_binary_read(&binary);
        ck_assert_str_eq(reading.calls, "crosscall2 ");
        ck_assert(reading.has_gap);
    }
}

START_TEST(a_damaged_binary_of_go_s_is_survived)
{
    size_t named = 0, rounds = 5000;
    for (uint64_t round = 0, seed = 1; round < rounds; round++) {
        struct go_binary binary;
        go_binary_make(&binary, round + 1);
        for (int i = 0; i < 6; i++)
            ((uint8_t *)&binary)[random_below(&seed, sizeof(binary))] = random_next(&seed);
        named += *go_binary_read(&binary).calls != '\0';
    }
    ck_assert(named > 0 && named < rounds);
}

static size_t read_words(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *all = source;
    struct bytes rest = bytes_from(all->at, all->end - all->at, address);
    size = MIN(size, (size_t)(rest.end - rest.at));
    memcpy(buffer, rest.at, size);
    return size;
}

START_TEST(hand_written_code_for_aarch64_is_followed_through_its_switches)
{
    static const uint32_t words[] = {
        0xd10303ff, /* sub sp, sp, #192 */
        0xa90b7bfd, /* stp x29, x30, [sp, #176] */
        0xaa0503fc, /* mov x28, x5 */
        0x9100007f, /* mov sp, x3 */
        0xf940379d, /* ldr x29, [x28, #104] */
        0xd63f0060, /* blr x3 */
        0xf84107fe, /* ldr x30, [sp], #16 */
        0xd65f03c0, /* ret */
    };
    struct bytes all = bytes_from(words, sizeof(words), 0);
    struct code_reader code = {read_words, &all};
    struct go_a64_progress progress;
    for (size_t done = 0; done <= ARRAY_SIZE(words); done++) {
        ck_assert(go_a64_read_progress(&code, 0, 4 * done, &progress));
        ck_assert_int_eq(progress.link_offset, done > 1 ? 184 : 0);
        ck_assert_int_eq(progress.has_other_g, done > 2);
        ck_assert_int_eq(progress.sp_moves, done > 3);
        ck_assert_int_eq(progress.has_other_fp, done > 4);
        ck_assert_int_eq(progress.has_called, done > 5);
        ck_assert_int_eq(progress.has_popped, done == 7);
        ck_assert_int_eq(progress.has_returned, done > 7);
    }
    ck_assert(!go_a64_read_progress(&code, 0, sizeof(words) + 4, &progress));
    ck_assert(!go_a64_read_progress(&code, 8, 4, &progress));
}

START_TEST(the_variable_for_g_is_found_however_aarch64_s_linkers_put_it)
{
    const uint32_t mrs = 0xd53bd040, nop = 0xd503201f, store = 0xf83b681c, address = 0x51234;
    for (uint64_t round = 0, seed = 1; round < ROUNDS; round++) {
        uint32_t low = 1 + random_below(&seed, 511), high = random_below(&seed, 1000);
        const struct {
            uint32_t words[4];
            struct variable_access access;
        } forms[] = {
            {{mrs, 0xd280001b | low << 5, nop, store}, {.offset = low}},
            {{mrs, 0xd2a0001b | high << 5, 0xf280001b | low << 5, store},
             {.offset = high << 16 | low}},
            {{mrs, 0x9000001b | high << 5, 0xf940037b | low << 10, store},
             {.offset_address = 0x51000 + (high << 14) + 8 * low}},
        };
        for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
            const unsigned char *code = (const unsigned char *)forms[i].words;
            struct variable_access found;
            ck_assert(go_a64_decode_g_setter(code, sizeof(forms[i].words), address, &found));
            ck_assert_int_eq(found.offset, forms[i].access.offset);
            ck_assert_uint_eq(found.offset_address, forms[i].access.offset_address);
            ck_assert(!go_a64_decode_g_setter(code, random_below(&seed, 16), address, &found));
            ck_assert(!go_a64_decode_g_setter(code + 4, 12, address, &found));
        }
    }
}

UNIT_MAIN("go", hand_written_code_for_aarch64_is_followed_through_its_switches,
          the_variable_for_g_is_found_however_aarch64_s_linkers_put_it,
          only_what_is_kept_counts_as_kept_in_either_layout,
          garbage_from_a_slow_marking_is_not_kept, impossible_counts_are_refused,
          goroutines_are_grouped_wherever_their_fields_lie,
          a_stack_is_never_pieced_together_from_two_moments,
          beyond_the_limits_goroutines_are_still_counted,
          damaged_records_give_no_stack_that_passes_for_whole,
          the_table_is_read_wherever_its_parts_lie, a_damaged_binary_of_go_s_is_survived)
