#include <sys/mman.h>
#include <sys/user.h>

#include "../fuzz/probe_points.h"
#include "arch/x86_64/writes.h"
#include "probe/budget.h"
#include "unit.h"
#include "util/clock.h"
#include "util/random.h"

#define CODE(text) ((struct exercise_memory){(const uint8_t *)(text), .size = sizeof(text) - 1})
#define REGISTER(name) offsetof(struct user_regs_struct, name)

static void expect_value(struct probe_value value, size_t offset, int32_t addend)
{
    ck_assert_int_eq(value.offset, offset);
    ck_assert_int_eq(value.addend, addend);
}

static void expect_point(const struct probe_point *point, uint64_t address, enum probe_role role,
                         bool is_stepped)
{
    ck_assert_uint_eq(point->address, address);
    ck_assert_int_eq(point->role, role);
    ck_assert_int_eq(point->is_stepped, is_stepped);
}

START_TEST(probes_go_on_emulated_instructions_near_the_entry_and_the_return)
{
    AUTO_VEC probe_point_list points = {0};
    ck_assert(find_sample_points(CODE("\xf3\x0f\x1e\xfa" /* 0: endbr64 */
                                      "\x48\x89\xfe"     /* 4: mov %rdi, %rsi */
                                      "\x31\xff"         /* 7: xor %edi, %edi */
                                      "\x53"             /* 9: push %rbx */
                                      "\x48\x85\xdb"     /* 10: test %rbx, %rbx */
                                      "\x74\x05"         /* 13: je 20 */
                                      "\x48\x89\xd8"     /* 15: mov %rbx, %rax */
                                      "\x5b\xc3"         /* 18: pop %rbx; ret */
                                      "\x0f\x0b"),       /* 20: ud2 */
                                 2, &points));
    ck_assert_uint_eq(points.count, 2);
    expect_point(&points.items[0], 9, PROBE_ENTRY, false);
    expect_value(points.items[0].values[0], REGISTER(rsi), 0);
    expect_value(points.items[0].return_slot, REGISTER(rsp), 0);
    expect_point(&points.items[1], 13, PROBE_EXIT, false);
    expect_value(points.items[1].values[0], REGISTER(rbx), 0);
    expect_value(points.items[1].return_slot, REGISTER(rsp), 8);
}

START_TEST(a_result_that_is_not_known_earlier_is_seen_by_a_step)
{
    AUTO_VEC probe_point_list points = {0};
    /* push %rbx; call; pop %rbx; ret */
    ck_assert(find_sample_points(CODE("\x53\xe8\0\1\0\0\x5b\xc3"), 2, &points));
    ck_assert_uint_eq(points.count, 2);
    expect_point(&points.items[1], 6, PROBE_EXIT, true);
    expect_value(points.items[1].values[0], REGISTER(rax), 0);
}

START_TEST(a_jump_to_memset_is_an_exit_and_one_to_unknown_code_an_escape)
{
    AUTO_VEC probe_point_list points = {0};
    ck_assert(find_sample_points(CODE("\x53\x5b"             /* push %rbx; pop %rbx */
                                      "\x0f\x84\xf8\xff\0\0" /* je COPIER_ADDRESS */
                                      "\xe9\xf3\xff\x01\0"), /* jmp FOREIGN_ADDRESS */
                                 2, &points));
    ck_assert_uint_eq(points.count, 3);
    expect_point(&points.items[1], 2, PROBE_EXIT, false);
    expect_value(points.items[1].values[0], REGISTER(rdi), 0);
    expect_point(&points.items[2], 8, PROBE_ESCAPE, false);
}

START_TEST(code_that_jumps_into_an_instruction_is_refused)
{
    AUTO_VEC probe_point_list points = {0};
    /* push %rbx; je into the operand of mov $0xc3c3c3c3, %eax; ret */
    ck_assert(!find_sample_points(CODE("\x53\x74\x01\xb8\xc3\xc3\xc3\xc3\xc3"), 2, &points));
}

START_TEST(random_code_gets_no_harmful_probe)
{
    static const uint8_t common[] = {0x53, 0x5b, 0xc3, 0xc3, 0x74, 0xeb, 0x48,
                                     0x89, 0xe8, 0x90, 0,    1,    2,    0xf0};
    uint64_t seed = 1;
    int accepted = 0;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[48];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = random_below(&seed, 8) ? common[random_below(&seed, sizeof(common))]
                                              : (uint8_t)random_next(&seed);
        AUTO_VEC probe_point_list points = {0};
        accepted +=
            find_sample_points((struct exercise_memory){bytes, .size = sizeof(bytes)}, 24, &points);
    }
    ck_assert_int_gt(accepted, 1000);
}

#define FLAGS X86_RSP /* where run_on_cpu() keeps them */
#define ARITHMETIC_FLAGS 0x8c5

/** Run an instruction that leaves memory and the stack pointer alone. */
static void run_on_cpu(const uint8_t *bytes, size_t length, uint64_t registers[X86_REGISTERS])
{
    static uint8_t *page;
    page = page
               ?: mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                       -1, 0);
    ck_assert(page != MAP_FAILED);
    uint8_t *end = page, *stored = page + 2048;
    /* Swap each register with its stored value, before the instruction and after it. */
    for (int pass = 0; pass < 2; pass++) {
        for (int number = 0; number < X86_REGISTERS; number++) {
            const uint8_t exchange[] = {0x48 | number / 8 << 2, 0x87, 5 | number % 8 << 3};
            const uint8_t push[] = {0x40, 0xff, 0x35};
            int32_t distance = (int32_t)(stored + number * sizeof(uint64_t) - (end + 7));
            end = mempcpy(mempcpy(end, number == FLAGS ? push : exchange, 3), &distance, 4);
            if (number == FLAGS)
                *end++ = 0x9d; /* popf */
        }
        end = mempcpy(end, bytes, pass ? 0 : length);
    }
    *end = 0xc3;
    memcpy(stored, registers, X86_REGISTERS * sizeof(*registers));
    __asm__ volatile("sub $128, %%rsp; call *%0; add $128, %%rsp" : : "r"(page) : "memory", "cc");
    memcpy(registers, stored, X86_REGISTERS * sizeof(*registers));
}

START_TEST(the_condition_of_an_exit_is_the_cpus)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint8_t code = round % 16;
        /* push %rbx; jcc over a ud2; pop %rbx; ret */
        const uint8_t bytes[] = {0x53, 0x70 | code, 2, 0x0f, 0x0b, 0x5b, 0xc3};
        AUTO_VEC probe_point_list points = {0};
        ck_assert(
            find_sample_points((struct exercise_memory){bytes, .size = sizeof(bytes)}, 2, &points));
        struct probe_condition condition = points.items[1].condition;

        uint64_t flags = random_next(&seed) & ARITHMETIC_FLAGS;
        uint64_t registers[X86_REGISTERS] = {[FLAGS] = flags};
        run_on_cpu((uint8_t[]){0x0f, 0x90 | code, 0xc0}, 3, registers); /* setcc %al */
        bool is_set =
            (flags ^ (flags >> condition.fold_shift & condition.fold_mask)) & condition.mask;
        ck_assert_int_eq(is_set != condition.is_negated, registers[0]);
    }
}

/** It would use memory or the stack pointer, divide, or change a vector register. */
static bool is_unfit_to_run(const struct x86_instruction *instruction,
                            const struct x86_writes *writes)
{
    unsigned opcode = instruction->opcode;
    if (writes->registers >> X86_RSP & 1 || writes->source == X86_RSP)
        return true;
    if (instruction->map == X86_MAP_0F)
        return opcode < 0x40 || (opcode > 0x4f && opcode < 0x90) || opcode > 0xbf;
    return (opcode == 0x8d && instruction->rm >= 0) ||
           (opcode >> 1 == 0xf6 >> 1 && (instruction->reg & 7) >= 6);
}

START_TEST(an_instruction_changes_no_more_than_it_is_said_to)
{
    uint64_t seed = 1;
    int tried = 0;
    for (int round = 0; round < 100000; round++) {
        uint8_t bytes[X86_MAX_LENGTH];
        for (size_t i = 0; i < sizeof(bytes); i++)
            bytes[i] = random_below(&seed, 3) ? (uint8_t)random_next(&seed) : 0;
        size_t at = 0;
        if (!random_below(&seed, 8))
            bytes[at++] = 0x66;
        if (random_below(&seed, 4))
            bytes[at++] = 0x40 | random_below(&seed, 16);
        if (!random_below(&seed, 4))
            bytes[at++] = 0x0f;
        uint8_t opcode = bytes[at] = (uint8_t)random_next(&seed);
        bytes[at + 1] |= opcode == 0x8d ? 0 : 0xc0;
        struct x86_instruction instruction;
        struct x86_writes writes;
        if (!x86_decode(bytes, sizeof(bytes), &instruction) || instruction.opcode != opcode ||
            instruction.length > at + 9 || !x86_find_writes(&instruction, &writes) ||
            is_unfit_to_run(&instruction, &writes) || (opcode == 0x0f && !at))
            continue;

        uint64_t before[X86_REGISTERS], after[X86_REGISTERS];
        for (int number = 0; number < X86_REGISTERS; number++)
            before[number] = after[number] =
                random_next(&seed) & (number == FLAGS ? ARITHMETIC_FLAGS : UINT64_MAX);
        run_on_cpu(bytes, instruction.length, after);
        tried++;
        for (int number = 0; number < X86_REGISTERS; number++) {
            if (number == writes.destination)
                before[number] = (writes.source < 0 ? 0 : before[writes.source]) + writes.addend;
            ck_assert_msg(after[number] == before[number] ||
                              (number != writes.destination && writes.registers >> number & 1),
                          "%02x %02x %02x %02x: register %d", bytes[0], bytes[1], bytes[2],
                          bytes[3], number);
        }
    }
    ck_assert_int_gt(tried, 10000);
}

/** How many milliseconds pass until the budget is spent, while probes take half of the time. */
static int time_until_spent_ms(struct site_options options, int64_t removal_ns)
{
    struct probe_point points[] = {{.role = PROBE_ENTRY}, {.role = PROBE_EXIT, .is_stepped = true}};
    const struct probe_plan plan = {.points = {.items = points, .count = ARRAY_SIZE(points)}};
    static struct probe_control control;
    memset(&control, 0, sizeof(control));
    struct probe_tables tables = {.control = &control};
    struct budget budget = {&options, .subject = &(struct probe_subject){&plan, .tables = &tables}};
    int time_ms = 0;
    while (time_ms < 60000 && !budget_is_spent(&budget, 0, removal_ns)) {
        time_ms += 10;
        control.hits[time_ms % COUNTER_SHARDS][0] += 1000;
        control.hits[0][1] += 1000;
        control.sampling_ns += NS_PER_MS;
        budget_update(&budget, (struct hit_costs){1000, 3000}, time_ms * NS_PER_MS);
    }
    ck_assert_int_eq(budget.calls, (int64_t)time_ms * 100);
    return time_ms;
}

START_TEST(the_budget_is_a_share_of_the_whole_duration)
{
    struct site_options options = {.max_overhead = 0.25, .duration_ns = 4 * NS_PER_S};
    ck_assert_int_eq(time_until_spent_ms(options, 0), 2000);
    /* The cheaper probe, which takes a tenth of the time, stays for a second longer. */
    ck_assert_int_eq(time_until_spent_ms(options, NS_PER_S + NS_PER_MS), 1800);
    options.earlier_cost_ns = NS_PER_S / 2;
    ck_assert_int_eq(time_until_spent_ms(options, 0), 1000);
}

START_TEST(without_a_duration_it_is_a_share_of_the_time_so_far_or_ten_seconds)
{
    ck_assert_int_eq(time_until_spent_ms((struct site_options){.max_overhead = 0.25}, 0), 5000);
    ck_assert_int_eq(time_until_spent_ms((struct site_options){.max_overhead = 0.6}, 0), 60000);
}

UNIT_MAIN("probe", probes_go_on_emulated_instructions_near_the_entry_and_the_return,
          a_result_that_is_not_known_earlier_is_seen_by_a_step,
          a_jump_to_memset_is_an_exit_and_one_to_unknown_code_an_escape,
          code_that_jumps_into_an_instruction_is_refused, random_code_gets_no_harmful_probe,
          the_condition_of_an_exit_is_the_cpus, an_instruction_changes_no_more_than_it_is_said_to,
          the_budget_is_a_share_of_the_whole_duration,
          without_a_duration_it_is_a_share_of_the_time_so_far_or_ten_seconds)
