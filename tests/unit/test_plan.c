/* Capture plans: what the planner asks for, and what is copied of stacks in our own memory. */
#include "arch/thread.h"
#include "recorder/planner.h"
#include "runtime/go/records.h"
#include "sampler/stack_copy.h"
#include "unit.h"
#include "util/random.h"

#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

static _Alignas(64) unsigned char memory[12 * MIB];
static struct stack_copier *copier;

static struct snapshot copy(const struct capture_plan *plan, uint64_t sp, uint64_t thread_pointer)
{
    struct usual_range usual = {0};
    struct stack_source source = {.process = {getpid(), -1, getpid(), false}, 0, plan, &usual};
    struct snapshot snapshot = {.thread_pointer = thread_pointer};
    registers_set(&snapshot.registers, REGISTER_SP, sp);
    copier = copier ?: stack_copier_new();
    stack_copy(copier, source, (struct stack_range){0}, &snapshot);
    free(usual.blocks);
    return snapshot;
}

static size_t bytes_above(const struct stack_range *range)
{
    return range->size - arch_thread.red_zone;
}

START_TEST(a_stack_is_copied_to_its_thread_block_or_its_limit)
{
    uint64_t sp = ADDRESS(memory + 4096);
    struct capture_plan plan = {0};
    struct snapshot snapshot = copy(&plan, sp, sp + 2 * MIB);
    ck_assert_uint_eq(snapshot.range_count, 1);
    ck_assert_uint_eq(bytes_above(snapshot.ranges), 2 * MIB);
    snapshot = copy(&plan, sp, 0);
    ck_assert_uint_eq(bytes_above(snapshot.ranges), MIB);
    plan.stack_limit = 8192;
    snapshot = copy(&plan, sp, sp + 2 * MIB);
    ck_assert_uint_eq(bytes_above(snapshot.ranges), 8192);
    plan.stack_limit = SNAPSHOT_MAX_STACK_BYTES;
    snapshot = copy(&plan, sp, 0);
    ck_assert_uint_eq(snapshot.ranges[0].size, SNAPSHOT_MAX_STACK_BYTES);
}
END_TEST

/** A thread as Go's runtime lays it out, with two stacks of 8 KiB in `memory`. */
struct go_thread {
    uint64_t g0[10], curg[13], m[25];
};

enum {
    M_TLS = 17
};

static void lay_out(struct go_thread *go, int curg_word, bool is_on_g0)
{
    uint64_t base = ADDRESS(memory + 4096);
    *go = (struct go_thread){
        .g0 = {base, base + 8192, [6] = ADDRESS(go->m), [9] = ADDRESS(go->g0)},
        .curg = {base + 8192, base + 16384, [6] = ADDRESS(go->m), base + 16000, 0x401000,
                 ADDRESS(go->curg)},
        .m = {ADDRESS(go->g0), [M_TLS] = ADDRESS(is_on_g0 ? go->g0 : go->curg)},
    };
    go->curg[curg_word - 12] = 0x402000;
    go->m[curg_word] = ADDRESS(go->curg);
}

static struct snapshot copy_go(const struct go_thread *go, uint64_t sp)
{
    struct capture_plan plan = {0};
    go_records_plan(&plan, &(struct go_thread_shape){.g_slot = -8});
    return copy(&plan, sp, ADDRESS(&go->m[M_TLS + 1]));
}

START_TEST(a_chase_bounds_a_stack_and_finds_the_one_that_was_left)
{
    struct go_thread go;
    struct go_position left;
    for (int curg_word = 23; curg_word <= 24; curg_word++) {
        lay_out(&go, curg_word, false);
        struct snapshot snapshot = copy_go(&go, go.curg[1] - 1000);
        ck_assert_uint_eq(snapshot.range_count, 1);
        ck_assert_uint_eq(bytes_above(snapshot.ranges), 1000 + 256);
        ck_assert(!go_records_left_goroutine(&snapshot, &left));

        lay_out(&go, curg_word, true);
        snapshot = copy_go(&go, go.g0[1] - 2000);
        ck_assert_uint_eq(snapshot.range_count, 2);
        ck_assert_uint_eq(bytes_above(&snapshot.ranges[0]), 2000 + 256);
        ck_assert_uint_eq(bytes_above(&snapshot.ranges[1]), 384 + 256);
        ck_assert(go_records_left_goroutine(&snapshot, &left));
        ck_assert_uint_eq(left.sp, go.curg[7]);
        ck_assert_uint_eq(left.pc, 0x401000);
        ck_assert_uint_eq(left.link, 0x402000);
    }
}
END_TEST

START_TEST(a_chase_from_a_register_goes_on_working_when_the_thread_hides_that)
{
    enum {
        G_REGISTER = 14
    };
    struct go_thread go;
    struct capture_plan plan = {0};
    struct usual_range usual = {0};
    struct stack_source source = {.process = {getpid(), -1, getpid(), false}, 0, &plan, &usual};
    go_records_plan(&plan, &(struct go_thread_shape){G_REGISTER, .wants_goroutine = true});
    copier = copier ?: stack_copier_new();
    lay_out(&go, 23, false);
    const struct {
        uint64_t g, sp, copied, ranges; /* the first is 0 where the register is not known */
    } copies[] = {
        {0, go.curg[1] - 1000, MIB, 1},      {ADDRESS(go.curg), go.curg[1] - 1000, 1000 + 256, 1},
        {0, go.curg[1] - 500, 500 + 256, 1}, {ADDRESS(memory), go.g0[1] - 2000, MIB, 1},
        {0, go.g0[1] - 2000, 2000 + 256, 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
        struct snapshot snapshot = {0};
        registers_set(&snapshot.registers, REGISTER_SP, copies[i].sp);
        if (copies[i].g)
            registers_set(&snapshot.registers, G_REGISTER, copies[i].g);
        stack_copy(copier, source, (struct stack_range){0}, &snapshot);
        ck_assert_uint_eq(bytes_above(snapshot.ranges), copies[i].copied);
        ck_assert_uint_eq(snapshot.range_count, copies[i].ranges);
        uint64_t end = 0;
        go_records_stack_end(&snapshot, ADDRESS(go.curg), &end);
        ck_assert_uint_eq(end, copies[i].copied == MIB ? 0 : go.curg[1]);
    }
    free(usual.blocks);
}
END_TEST

START_TEST(a_record_that_fails_a_check_is_not_believed)
{
    struct go_thread go;
    for (int word = 6; word <= 9; word += 3) {
        lay_out(&go, 24, true);
        go.curg[word] += 8;
        struct snapshot snapshot = copy_go(&go, go.g0[1] - 2000);
        ck_assert_uint_eq(snapshot.range_count, 1);
        ck_assert_uint_eq(snapshot.extra_count, 0);
    }
}
END_TEST

START_TEST(damaged_records_never_lead_beyond_the_limits)
{
    uint64_t seed = 1;
    int with_two = 0;
    for (int round = 0; round < 2000; round++) {
        struct go_thread go;
        lay_out(&go, 24, round % 2);
        uint64_t sp = go.g0[1] - 2000, words[sizeof(go) / sizeof(uint64_t)];
        memcpy(words, &go, sizeof(go));
        for (int i = 0; i < 4; i++) {
            uint64_t choices[] = {random_next(&seed), UINT64_MAX - random_below(&seed, 512),
                                  words[random_below(&seed, ARRAY_SIZE(words))]};
            words[random_below(&seed, ARRAY_SIZE(words))] = choices[random_below(&seed, 3)];
        }
        memcpy(&go, words, sizeof(go));
        struct snapshot snapshot = copy_go(&go, sp);
        for (size_t i = 0; i < snapshot.range_count; i++)
            ck_assert_uint_le(snapshot.ranges[i].size, SNAPSHOT_MAX_STACK_BYTES);
        with_two += snapshot.range_count == 2;
    }
    ck_assert_int_gt(with_two, 100);
    ck_assert_int_lt(with_two, 900);
}
END_TEST

struct planning {
    struct planner program;
    struct thread_planner thread;
    struct capture_plan plan; /* the last that the thread got */
};

/** Tell the planner of a walk over @copied bytes. Returns whether the thread gets a plan. */
static bool revise(struct planning *planning, size_t copied, bool was_stopped,
                   struct built_stack built)
{
    struct snapshot snapshot = {.ranges = {{.size = copied}}, .range_count = 1};
    struct walk_outcome outcome = {&snapshot, planning->plan.serial, was_stopped, .built = built};
    planner_revise_program(&planning->program, &outcome);
    return planner_revise_thread(&planning->program, &planning->thread, &outcome, &planning->plan);
}

START_TEST(the_limit_follows_what_the_walks_need)
{
    struct planning planning = {0};
    ck_assert(!revise(&planning, 8 * KIB, true, (struct built_stack){.used_bytes = 4 * KIB}));
    ck_assert(revise(&planning, MIB, true, (struct built_stack){.used_bytes = 20 * KIB}));
    ck_assert_uint_eq(planning.plan.stack_limit, 80 * KIB);
    ck_assert(!plan_copies_more(&planning.plan, &planning.program.plan));
    ck_assert(!planning.thread.awaited_serial);

    struct capture_plan before = planning.plan;
    ck_assert(revise(&planning, 80 * KIB, true, (struct built_stack){.needs_bytes = true}));
    ck_assert(plan_copies_more(&planning.plan, &before));
    ck_assert_uint_eq(planning.thread.awaited_serial, planning.plan.serial);
    /* There is no more to be had. */
    ck_assert(!revise(&planning, 8 * MIB, true, (struct built_stack){.needs_bytes = true}));
}
END_TEST

START_TEST(registers_are_wanted_only_where_a_stop_can_help)
{
    struct planning planning = {0};
    ck_assert(!revise(&planning, KIB, true, (struct built_stack){.needs_registers = true}));
    ck_assert(revise(&planning, KIB, false, (struct built_stack){.needs_registers = true}));
    ck_assert(planning.plan.wants_registers && !planning.plan.follows_frame_pointer);

    const struct built_stack left = {.needs_other_stack = true};
    ck_assert(revise(&planning, KIB, false, left));
    ck_assert(planning.plan.wants_registers && planning.plan.follows_frame_pointer);
    ck_assert(!revise(&planning, KIB, true, left));
    ck_assert(!revise(&planning, KIB, false, left));
}
END_TEST

UNIT_MAIN("plan", a_stack_is_copied_to_its_thread_block_or_its_limit,
          a_chase_bounds_a_stack_and_finds_the_one_that_was_left,
          a_chase_from_a_register_goes_on_working_when_the_thread_hides_that,
          a_record_that_fails_a_check_is_not_believed, damaged_records_never_lead_beyond_the_limits,
          the_limit_follows_what_the_walks_need, registers_are_wanted_only_where_a_stop_can_help)
