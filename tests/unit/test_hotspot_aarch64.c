/*
 * HotSpot's frames on aarch64, at every instruction of the forms that it generates. An emulator
 * interrupts only between runs of instructions, so samples taken under one reach few of these.
 */
#include <stdio.h>

#include "runtime/hotspot/aarch64_gaps.h"
#include "runtime/hotspot/aarch64_trace.h"
#include "unit.h"
#include "util/hash.h"

#define START 0x10000
#define MAX_ROWS 64
#define TEXT_BYTES 256

/** The caller's pc, stack pointer and frame pointer before the instruction; or NULL for unknown. */
struct row {
    uint32_t word;
    const char *caller;
};

struct program {
    uint32_t words[MAX_ROWS];
    size_t count;
    uint64_t point;
};

static struct program program_of(const struct row *rows, size_t count)
{
    struct program program = {.count = count};
    for (size_t i = 0; i < count; i++)
        program.words[i] = rows[i].word;
    return program;
}

static size_t read_code(void *opaque, uint64_t address, void *buffer, size_t size)
{
    const struct program *program = opaque;
    if (address < START || address + size > START + 4 * program->count)
        return 0;
    memcpy(buffer, (const char *)program->words + (address - START), size);
    return size;
}

static bool has_point(const void *program, uint64_t pc)
{
    return ((const struct program *)program)->point == pc;
}

static struct hotspot_trace trace_of(struct program *program, enum hotspot_trace_kind kind)
{
    return (struct hotspot_trace){
        kind,          {read_code, program}, START,     START + 4 * program->count,
        .version = 17, .frame_bytes = 48,    has_point, program};
}

static void print_formula(FILE *out, struct hotspot_formula formula)
{
    static const char *const names[] = {"fp", "lr", "sp"};
    fprintf(out, "%.*s", formula.loads, "[[");
    if (formula.base >= 29)
        fputs(formula.base < 32 ? names[formula.base - 29] : "?", out);
    else
        fprintf(out, "x%d", formula.base);
    for (int i = 0; formula.base < 32 && i <= formula.loads; i++) {
        if (formula.offsets[i])
            fprintf(out, "%+d", formula.offsets[i]);
        fputs(i < formula.loads ? "]" : "", out);
    }
}

static void check_at(const struct hotspot_trace *trace, size_t index, bool is_return,
                     const char *expected)
{
    char text[TEXT_BYTES] = "unknown";
    struct hotspot_caller caller;
    if (hotspot_a64_trace(trace, START + 4 * index, is_return, &caller)) {
        FILE *out = fmemopen(text, sizeof(text), "w");
        print_formula(out, caller.pc);
        fputc(' ', out);
        print_formula(out, caller.sp);
        fputc(' ', out);
        print_formula(out, caller.fp);
        fclose(out);
    }
    ck_assert_msg(strcmp(text, expected ?: "unknown") == 0, "row %zu: %s", index, text);
}

/** The row with the index @point has one, unless that is 0. */
static void check_rows(enum hotspot_trace_kind kind, const struct row *rows, size_t count,
                       size_t point)
{
    struct program program = program_of(rows, count);
    program.point = point ? START + 4 * point : 0;
    struct hotspot_trace trace = trace_of(&program, kind);
    for (size_t i = 0; i < count; i++)
        check_at(&trace, i, false, rows[i].caller);
}

static hotspot_gaps gaps_of(const struct program *program, bool is_method_entry)
{
    hotspot_gaps gaps = {0};
    struct hotspot_codelet codelet = {(const uint8_t *)program->words, 4 * program->count, START,
                                      is_method_entry, 17};
    hotspot_a64_find_gaps(&codelet, &gaps);
    return gaps;
}

START_TEST(a_compiled_frame_comes_and_goes)
{
    static const struct row rows[] = {
        {0x54000040, "lr sp fp"},              /* b.eq .+8 */
        {0x17fffc00, "lr sp fp"},              /* b .-0x1000 */
        {0xd503231f, "lr sp fp"},              /* paciaz */
        {0xd100c3ff, "lr sp fp"},              /* sub sp, sp, #48 */
        {0xa9027bfd, "lr sp+48 fp"},           /* stp x29, x30, [sp, #32] */
        {0xaa0103fd, "[sp+40] sp+48 [sp+32]"}, /* mov x29, x1 */
        {0x97fff800, "[sp+40] sp+48 [sp+32]"}, /* bl .-0x2000 */
        {0xa9bf33e8, "[sp+40] sp+48 [sp+32]"}, /* stp x8, x12, [sp, #-16]! */
        {0xd63f0100, "[sp+56] sp+64 [sp+48]"}, /* blr x8 */
        {0xa8c133e8, "[sp+56] sp+64 [sp+48]"}, /* ldp x8, x12, [sp], #16 */
        {0xa9427bfd, "[sp+40] sp+48 [sp+32]"}, /* ldp x29, x30, [sp, #32] */
        {0x9100c3ff, "lr sp+48 fp"},           /* add sp, sp, #48 */
        {0xd503239f, "lr sp fp"},              /* autiaz */
        {0x54000048, "lr sp fp"},              /* b.hi .+8 */
        {0xd65f03c0, "lr sp fp"},              /* ret */
        {0x17fff400, "lr sp fp"},              /* b .-0x3000 */
    };
    check_rows(HOTSPOT_TRACE_METHOD, rows, ARRAY_SIZE(rows), 7);
}

START_TEST(a_large_frame_starts_with_its_record)
{
    static const struct row rows[] = {
        {0xa9bf7bfd, "lr sp fp"},                    /* stp x29, x30, [sp, #-16]! */
        {0xd2840008, "[sp+8] sp+16 [sp]"},           /* mov x8, #0x2000 */
        {0xcb2863ff, NULL},                          /* sub sp, sp, x8 */
        {0xd2840008, "[sp+8200] sp+8208 [sp+8192]"}, /* mov x8, #0x2000 */
        {0x8b2863ff, NULL},                          /* add sp, sp, x8 */
        {0xa8c17bfd, "[sp+8] sp+16 [sp]"},           /* ldp x29, x30, [sp], #16 */
        {0xd65f03c0, "lr sp fp"},                    /* ret */
    };
    check_rows(HOTSPOT_TRACE_METHOD, rows, ARRAY_SIZE(rows), 0);
}

START_TEST(a_loop_has_the_whole_frame_at_its_poll)
{
    static const struct row rows[] = {
        {0x10000089, "[sp+40] sp+48 [sp+32]"}, /* adr x9, .+16 */
        {0xcb080929, "[sp+40] sp+48 [sp+32]"}, /* sub x9, x9, x8, lsl #2 */
        {0xd61f0120, "[sp+40] sp+48 [sp+32]"}, /* br x9 */
        {0xf900015f, "[sp+40] sp+48 [sp+32]"}, /* str xzr, [x10] */
        {0xb940011f, "[sp+40] sp+48 [sp+32]"}, /* ldr wzr, [x8] */
        {0x17fffffb, "[sp+40] sp+48 [sp+32]"}, /* b .-20 */
    };
    check_rows(HOTSPOT_TRACE_METHOD, rows, ARRAY_SIZE(rows), 4);
}

START_TEST(a_path_that_loses_the_stack_does_not_hide_another)
{
    static const struct row rows[] = {
        {0xb4000060, "[sp+40] sp+48 [sp+32]"}, /* cbz x0, .+12 */
        {0x0c887fe0, NULL},                    /* st1 {v0.1d}, [sp], x8 */
        {0x910083ff, "[sp+72] sp+80 [sp+64]"}, /* add sp, sp, #32 */
        {0xb940011f, "[sp+40] sp+48 [sp+32]"}, /* ldr wzr, [x8] */
    };
    check_rows(HOTSPOT_TRACE_METHOD, rows, ARRAY_SIZE(rows), 3);
}

START_TEST(an_adapter_saves_all_registers_and_moves_the_stack)
{
    static const struct row rows[] = {
        {0xb4000128, "lr sp fp"},          /* cbz x8, .+36 */
        {0xa9bf7bfd, "lr sp fp"},          /* stp x29, x30, [sp, #-16]! */
        {0x910003fd, "[sp+8] sp+16 [sp]"}, /* mov x29, sp */
        {0xa9bf77fc, "[fp+8] fp+16 [fp]"}, /* stp x28, x29, [sp, #-16]! */
        {0x0c887fe0, "[fp+8] fp+16 [fp]"}, /* st1 {v0.1d}, [sp], x8 */
        {0xd63f0100, "[fp+8] fp+16 [fp]"}, /* blr x8 */
        {0xa8c177fc, "[fp+8] fp+16 [fp]"}, /* ldp x28, x29, [sp], #16 */
        {0x910003bf, "[fp+8] fp+16 [fp]"}, /* mov sp, x29 */
        {0xa8c17bfd, "[sp+8] sp+16 [sp]"}, /* ldp x29, x30, [sp], #16 */
        {0x910003ed, "lr sp fp"},          /* mov x13, sp */
        {0xd10083ff, "lr x13 fp"},         /* sub sp, sp, #32 */
        {0x910003f4, "lr x13 fp"},         /* mov x20, sp */
        {0xf9401d88, "lr x13 fp"},         /* ldr x8, [x12, #56] */
        {0xd61f0100, "lr x13 fp"},         /* br x8 */
    };
    check_rows(HOTSPOT_TRACE_STUB, rows, ARRAY_SIZE(rows), 0);
}

START_TEST(an_exception_is_passed_on_in_a_register)
{
    static const struct row rows[] = {
        {0xa9bf7bfd, "lr sp fp"},          /* stp x29, x30, [sp, #-16]! */
        {0xd63f0100, "[sp+8] sp+16 [sp]"}, /* blr x8 */
        {0xa8c10ffd, "[sp+8] sp+16 [sp]"}, /* ldp x29, x3, [sp], #16 */
        {0xaa0003e8, "x3 sp fp"},          /* mov x8, x0 */
        {0xd61f0100, "x3 sp fp"},          /* br x8 */
    };
    check_rows(HOTSPOT_TRACE_THROWER, rows, ARRAY_SIZE(rows), 0);
}

START_TEST(a_return_is_preferred_to_a_jump)
{
    static const struct row rows[] = {
        {0xb4000048, "[fp+8] fp+16 [fp]"}, /* cbz x8, .+8 */
        {0x17fffc00, "lr sp fp"},          /* b .-0x1000 */
        {0x910003bf, "[fp+8] fp+16 [fp]"}, /* mov sp, x29 */
        {0xa8c17bfd, "[sp+8] sp+16 [sp]"}, /* ldp x29, x30, [sp], #16 */
        {0xd65f03c0, "lr sp fp"},          /* ret */
    };
    check_rows(HOTSPOT_TRACE_STUB, rows, ARRAY_SIZE(rows), 0);
}

START_TEST(a_call_overwrites_the_link_register)
{
    static const struct row rows[] = {
        {0xd63f0100, NULL},       /* blr x8 */
        {0xd65f03c0, "lr sp fp"}, /* ret */
    };
    check_rows(HOTSPOT_TRACE_STUB, rows, ARRAY_SIZE(rows), 0);
    struct program program = program_of(rows, ARRAY_SIZE(rows));
    struct hotspot_trace trace = trace_of(&program, HOTSPOT_TRACE_STUB);
    check_at(&trace, 1, true, NULL);
}

START_TEST(the_interpreter_builds_a_frame)
{
    static const struct row rows[] = {
        {0xaa1403e8, "lr x13 fp"},           /* mov x8, x20 */
        {0xf81f8d1f, "lr x13 fp"},           /* str xzr, [x8, #-8]! */
        {0xb5ffffe3, "lr x13 fp"},           /* cbnz x3, .-4 */
        {0x927ced1f, "lr x13 fp"},           /* and sp, x8, #-16 */
        {0xa9ba5bf4, "lr x13 fp"},           /* stp x20, x22, [sp, #-96]! */
        {0xa9057bfd, "lr x13 fp"},           /* stp x29, x30, [sp, #80] */
        {0x910143fd, "[sp+88] x13 [sp+80]"}, /* add x29, sp, #80 */
        {0xa90437ff, "[fp+8] x13 [fp]"},     /* stp xzr, x13, [sp, #64] */
    };
    check_rows(HOTSPOT_TRACE_ENTRY, rows, ARRAY_SIZE(rows), 0);
    struct program program = program_of(rows, ARRAY_SIZE(rows));
    program.count += 4;
    AUTO_VEC hotspot_gaps gaps = gaps_of(&program, true);
    ck_assert(gaps.count == 1 && gaps.items[0].has_method);
    ck_assert(gaps.items[0].start == START && gaps.items[0].end == START + 4 * ARRAY_SIZE(rows));
}

START_TEST(an_entry_without_a_frame_keeps_its_return_address)
{
    static const struct row rows[] = {
        {0x910001bf, "lr x13 fp"}, /* mov sp, x13 */
        {0xaa1e03f3, "lr sp fp"},  /* mov x19, x30 */
        {0xd63f0100, "x19 sp fp"}, /* blr x8 */
        {0xd61f0260, "x19 sp fp"}, /* br x19 */
    };
    check_rows(HOTSPOT_TRACE_EXIT, rows, ARRAY_SIZE(rows), 0);
}

START_TEST(a_stub_gives_back_the_register_that_it_has_borrowed)
{
    /* ldr x19, [sp], #16; mov x20, x0; ret */
    struct program program = {{0xf84107f3, 0xaa0003f4, 0xd65f03c0}, .count = 3};
    struct hotspot_trace trace = trace_of(&program, HOTSPOT_TRACE_STUB);
    struct hotspot_caller caller;
    ck_assert(hotspot_a64_trace(&trace, START, false, &caller));
    ck_assert_uint_eq(caller.kept, 0xffU << 21);
    ck_assert(caller.has_x19 && caller.x19.base == 31 && caller.x19.loads == 1);
}

START_TEST(the_interpreter_leaves_a_barrier_and_then_its_frame)
{
    static const struct row rows[] = {
        {0xa9bf7bfd, NULL},             /* stp x29, x30, [sp, #-16]! */
        {0x910003fd, NULL},             /* mov x29, sp */
        {0x910003bf, NULL},             /* mov sp, x29 */
        {0xa8c17bfd, NULL},             /* ldp x29, x30, [sp], #16 */
        {0xd61f0120, NULL},             /* br x9 */
        {0x910003bf, "[fp+8] x9 [fp]"}, /* mov sp, x29 */
        {0xa8c17bfd, "[sp+8] x9 [sp]"}, /* ldp x29, x30, [sp], #16 */
        {0xaa0903f4, "lr x9 fp"},       /* mov x20, x9 */
        {0x927cee9f, "lr x20 fp"},      /* and sp, x20, #-16 */
        {0xd65f03c0, "lr sp fp"},       /* ret */
        {0xd503201f, NULL},             /* nop */
    };
    struct program program = program_of(rows, ARRAY_SIZE(rows));
    AUTO_VEC hotspot_gaps gaps = gaps_of(&program, false);
    ck_assert_uint_eq(gaps.count, 2);
    const struct hotspot_gap *barrier = &gaps.items[0], *exit = &gaps.items[1];
    ck_assert(barrier->is_within_frame && barrier->start == START + 8 &&
              barrier->end == START + 16);
    ck_assert(!exit->is_within_frame && exit->start == START + 24 && exit->end == START + 40);
    struct hotspot_trace trace = trace_of(&program, HOTSPOT_TRACE_EXIT);
    for (size_t i = 5; i < 10; i++)
        check_at(&trace, i, false, rows[i].caller);
}

/** The oracle is the depth that the generator keeps as it pushes and pops. */
START_TEST(pushes_in_any_order_are_counted)
{
    /* stp and ldp of x0 and x1; sub and add, without their amounts. */
    const uint32_t push = 0xa9bf07e0, pop = 0xa8c107e0, reserve = 0xd10003ff, release = 0x910003ff;
    uint64_t seed = 1;
    for (int round = 0; round < 50; round++) {
        struct program program = {0};
        int depths[MAX_ROWS], depth = 0;
        while (program.count < MAX_ROWS - 2) {
            seed = hash_mix(seed, 1);
            int bytes = seed & 1 ? 16 : 16 * (int)(seed >> 8 & 7);
            bool pops = seed & 2 && bytes <= depth;
            uint32_t word =
                seed & 1 ? (pops ? pop : push) : (pops ? release : reserve) | bytes << 10;
            depths[program.count] = depth;
            program.words[program.count++] = word;
            depth += pops ? -bytes : bytes;
        }
        ck_assert_int_lt(depth, 4096);
        program.words[program.count++] = release | depth << 10;
        program.words[program.count++] = 0xd65f03c0; /* ret */
        struct hotspot_trace trace = trace_of(&program, HOTSPOT_TRACE_STUB);
        for (size_t i = 0; i < MAX_ROWS - 2; i++) {
            struct hotspot_caller caller;
            ck_assert(hotspot_a64_trace(&trace, START + 4 * i, false, &caller));
            ck_assert_int_eq(caller.sp.offsets[0], depths[i]);
        }
    }
}

UNIT_MAIN("hotspot_aarch64", a_compiled_frame_comes_and_goes, a_large_frame_starts_with_its_record,
          a_loop_has_the_whole_frame_at_its_poll, a_path_that_loses_the_stack_does_not_hide_another,
          an_adapter_saves_all_registers_and_moves_the_stack,
          an_exception_is_passed_on_in_a_register, a_return_is_preferred_to_a_jump,
          a_call_overwrites_the_link_register, the_interpreter_builds_a_frame,
          an_entry_without_a_frame_keeps_its_return_address,
          the_interpreter_leaves_a_barrier_and_then_its_frame,
          a_stub_gives_back_the_register_that_it_has_borrowed, pushes_in_any_order_are_counted)
