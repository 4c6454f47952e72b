#include <unistd.h>

#include "runtime/v8/aarch64_code.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/machine.h"
#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"
#include "unit.h"
#include "util/bytes.h"
#include "util/random.h"

#define ROUNDS 500

typedef VEC(uint8_t) byte_list;

static void put_varint(byte_list *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VEC_PUSH(bytes, (uint8_t)(value | 0x80));
    VEC_PUSH(bytes, (uint8_t)value);
}

static void put_zigzag(byte_list *bytes, int64_t value)
{
    put_varint(bytes, value < 0 ? 2 * (uint64_t)-value - 1 : 2 * (uint64_t)value);
}

START_TEST(each_instruction_gets_the_inlining_of_its_position)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint64_t random = seed;
        AUTO_VEC byte_list table = {0};
        AUTO_VEC VEC(int32_t) expected = {0};
        int32_t inlining = V8_NOT_INLINED;
        int64_t last = 0;
        for (uint64_t entries = 1 + random_below(&random, 40); entries; entries--) {
            int64_t gap = (int64_t)random_below(&random, 200);
            for (int64_t i = 0; i < gap; i++)
                VEC_PUSH(&expected, inlining);
            inlining = (int32_t)random_below(&random, 4) - 1;
            int64_t position =
                (int64_t)(inlining + 1) << 31 | (int64_t)random_below(&random, 1 << 30) << 1;
            put_zigzag(&table, random_below(&random, 2) ? gap : -gap - 1);
            put_zigzag(&table, position - last);
            last = position;
        }
        VEC_PUSH(&expected, inlining);

        AUTO_VEC v8_runs runs = {0};
        ck_assert(v8_positions_decode(table.items, table.count, &runs));
        bool agrees = true;
        for (uint32_t offset = 0; offset < expected.count; offset++)
            agrees &= v8_runs_find(&runs, offset) == expected.items[offset];
        ck_assert_msg(agrees, "seed %d", (int)seed);
        ck_assert(!v8_positions_decode(table.items, table.count - 1, &runs));
    }
}
END_TEST

START_TEST(a_safepoint_is_found_by_its_call_or_its_exit)
{
    /* clang-format off */
    static const uint8_t table[] = {
        8, 0, 0, 0,  3, 0, 0, 0,  1 | 1 << 1 | 2 << 4 | 1 << 7, 0, 0, 0,  0, 0, 0, 0,
        0x20, 0,  10,  0x47, 2,  0, 0,
        0x6e, 0,  11,  0x4b, 2,  0, 0,
        0xce, 1,   0,     0, 0,  1, 4,
    };
    /* clang-format on */
    static const int32_t cases[][2] = {{0x20, 9},   {0x246, 9},          {0x6e, 10},
                                       {0x24a, 10}, {0x1ce, V8_NO_EXIT}, {0x21, V8_NO_EXIT}};
    int32_t exit;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert(v8_safepoints_find(table, sizeof(table), cases[i][0], &exit));
        ck_assert_int_eq(exit, cases[i][1]);
    }
    for (size_t size = 0; size < sizeof(table); size++)
        ck_assert(!v8_safepoints_find(table, size, 0x1ce, &exit));
}
END_TEST

enum {
    OPCODE_FRAME = 1,
    OPCODE_BUILTIN_FRAME = 2,
    OPCODE_BEGIN = 14,
    OPCODE_LITERAL = 38,
    OPCODE_MATCH = 44,
};

struct step {
    uint8_t opcode;
    uint32_t literal;
};

static struct step random_step(uint64_t *random)
{
    static const uint8_t opcodes[] = {OPCODE_FRAME, OPCODE_BUILTIN_FRAME, OPCODE_LITERAL};
    return (struct step){opcodes[random_below(random, 3)], random_below(random, 300)};
}

/** Write @steps, with those that equal @basis as matches, in either of their forms. */
static void put_translation(byte_list *table, const struct step *steps, const struct step *basis,
                            size_t count)
{
    size_t start = table->count, frames = 0;
    for (size_t i = 0; i < count; i++)
        frames += steps[i].opcode != OPCODE_LITERAL;
    VEC_PUSH(table, OPCODE_BEGIN);
    put_varint(table, start);
    put_varint(table, 2 * frames);
    put_varint(table, 2 * frames);
    for (size_t i = 0, same; i < count; i += MAX(same, 1)) {
        for (same = 0; basis && i + same < count; same++) {
            if (steps[i + same].opcode != basis[i + same].opcode ||
                steps[i + same].literal != basis[i + same].literal)
                break;
        }
        if (same % 2) {
            VEC_PUSH(table, OPCODE_MATCH + 1 + same);
        } else if (same) {
            VEC_PUSH(table, OPCODE_MATCH);
            put_varint(table, same);
        } else {
            VEC_PUSH(table, steps[i].opcode);
            int operands = steps[i].opcode == OPCODE_LITERAL ? 1 : 3 + (steps[i].opcode == 1);
            for (int operand = 0; operand < operands; operand++)
                put_varint(table, operand == 1 ? UINT64_C(2) * steps[i].literal : 999);
        }
    }
}

START_TEST(a_translation_may_borrow_from_an_earlier_one)
{
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        uint64_t random = seed;
        struct step basis[20], steps[ARRAY_SIZE(basis)];
        uint32_t expected[ARRAY_SIZE(basis)], found[ARRAY_SIZE(basis)];
        size_t count = 0;
        for (size_t i = 0; i < ARRAY_SIZE(basis); i++) {
            basis[i] = random_step(&random);
            steps[i] = random_below(&random, 4) ? basis[i] : random_step(&random);
            if (steps[i].opcode == OPCODE_FRAME)
                expected[count++] = steps[i].literal;
        }
        AUTO_VEC byte_list table = {0};
        put_translation(&table, basis, NULL, ARRAY_SIZE(basis));
        size_t start = table.count;
        put_translation(&table, steps, basis, ARRAY_SIZE(basis));
        ck_assert_uint_eq(v8_translation_read(table.items, table.count, start, found, count),
                          count);
        ck_assert_mem_eq(found, expected, count * sizeof(*found));
        if (count)
            ck_assert(!v8_translation_read(table.items, table.count, start, found, count - 1));

        for (int i = 0; i < 8; i++) {
            table.items[random_below(&random, table.count)] = random_next(&random);
            ck_assert_uint_le(v8_translation_read(table.items, table.count, start, found, 3), 3);
        }
    }
}
END_TEST

static size_t read_code(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct bytes *all = source;
    struct bytes rest = bytes_from(all->at, all->end - all->at, address);
    size = MIN(size, (size_t)(rest.end - rest.at));
    memcpy(buffer, rest.at, size);
    return size;
}

#define CODE(text)                                                                                 \
    &(struct code_reader)                                                                          \
    {                                                                                              \
        read_code, &(struct bytes[])                                                               \
        {                                                                                          \
            bytes_from(text, sizeof(text) - 1, 0)                                                  \
        }                                                                                          \
    }

static void check_state(struct v8_frame_state state, unsigned kind, uint32_t where)
{
    ck_assert_uint_eq(state.kind, kind);
    ck_assert_uint_eq(state.where, where);
}

START_TEST(the_return_address_is_followed_through_prologues_and_epilogues)
{
#if defined(__x86_64__)
    /* push %rbp; mov %rsp, %rbp; push %rsi; call */
    const struct code_reader *prologue = CODE("\x55\x48\x89\xe5\x56\xe8\0\0\0\0");
    check_state(v8_machine.frame_state(prologue, 0), V8_RETURN_ON_STACK, 0);
    check_state(v8_machine.frame_state(prologue, 1), V8_RETURN_ON_STACK, 8);
    check_state(v8_machine.frame_state(prologue, 4), V8_FRAME_UNCLEAR, 0);

    /* mov %rbp, %rsp; pop %rbp; pop %rcx; lea (%rsp,%rbx,8), %rsp; push %rcx; ret */
    const struct code_reader *epilogue = CODE("\x48\x8b\xe5\x5d\x59\x48\x8d\x24\xdc\x51\xc3");
    check_state(v8_machine.frame_state(epilogue, 0), V8_FRAME_LEFT_LATER, 0);
    check_state(v8_machine.frame_state(epilogue, 3), V8_FRAME_LEFT_LATER, 0);
    check_state(v8_machine.frame_state(epilogue, 4), V8_RETURN_ON_STACK, 0);
    check_state(v8_machine.frame_state(epilogue, 5), V8_RETURN_IN_REGISTER, 2);
    check_state(v8_machine.frame_state(epilogue, 10), V8_RETURN_ON_STACK, 0);

    /* mov (%rbp), %rbp; add $16, %rsp; jmp *%rcx */
    const struct code_reader *tail_call = CODE("\x48\x8b\x6d\0\x48\x83\xc4\x10\xff\xe1");
    check_state(v8_machine.frame_state(tail_call, 0), V8_FRAME_LEFT_LATER, 0);
    check_state(v8_machine.frame_state(tail_call, 4), V8_RETURN_ON_STACK, 16);

    /* mov $0, %ebx; call; nop */
    const struct code_reader *baseline = CODE("\xbb\0\0\0\0\xe8\0\0\0\0\x90");
    check_state(v8_machine.baseline_state(baseline, 0, 5), V8_RETURN_ON_STACK, 0);
    check_state(v8_machine.baseline_state(baseline, 0, 10), V8_FRAME_LEFT_LATER, 0);

    const struct code_reader *endless = CODE("\x50\xeb\xfd");
    check_state(v8_machine.frame_state(endless, 0), V8_FRAME_UNCLEAR, 0);
#endif

    static const uint32_t words[] = {
        0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
        0x910003fd, /* mov x29, sp */
        0xd63f0040, /* blr x2 */
        0xf85e03b4, /* ldur x20, [x29, #-32] */
        0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
        0xd61f0220, /* br x17 */
        0xd61f0200, /* br x16 */
        0xa8c17bff, /* ldp xzr, x30, [sp], #16 */
        0xd65f03c0, /* ret */
        0x14000000, /* b . */
    };
    static const char states[] = "rruffruuru"; /* in the register, framed or unclear */
    struct bytes all = bytes_from(words, sizeof(words), 0);
    const struct code_reader code = {read_code, &all};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        unsigned kind = states[i] == 'r'   ? V8_RETURN_IN_REGISTER
                        : states[i] == 'f' ? V8_FRAME_LEFT_LATER
                                           : V8_FRAME_UNCLEAR;
        check_state(v8_a64_frame_state(&code, 4 * i), kind, states[i] == 'r' ? 30 : 0);
        ck_assert_int_eq(v8_a64_baseline_state(&code, 0, 4 * i).kind == V8_FRAME_LEFT_LATER, i > 1);
        ck_assert_int_eq(v8_a64_is_interpreter_return(&code, 4 * i), i == 3);
    }
}
END_TEST

START_TEST(lines_end_as_in_javascript)
{
    static const uint16_t units[] = {'a',    '\n',   '\r',  '\n', '\r',
                                     0x2028, 0x2029, 0x10a, '\r', '\n'};
    static const uint32_t ends[] = {0, 0, 1, 1, 2, 3, 4, 5, 5, 5};
    for (size_t count = 0; count < ARRAY_SIZE(units); count++)
        ck_assert_uint_eq(v8_count_line_ends(units, count), ends[count]);
}
END_TEST

/** A string in our own memory, with a map for itself alone. */
struct string {
    uint64_t map;
    uint32_t hash, length;
    uint64_t first, second;
    struct {
        uint32_t unused[3], type;
    } own_map;
};

static uint64_t make_string(struct string *string, uint32_t type, uint32_t length, uint64_t first,
                            uint64_t second)
{
    *string =
        (struct string){(uintptr_t)&string->own_map + 1, 0, length, first, second, {{0}, type}};
    return (uintptr_t)string + 1;
}

START_TEST(strings_of_every_shape_are_read)
{
    struct process process;
    ck_assert_ptr_null(process_open(getpid(), &process));
    AUTO_FREE struct remote *remote = MEM_NEW(struct remote);
    remote->process = &process;
    struct v8_heap heap = {.remote = remote};

    struct string strings[6];
    static const uint16_t outside[] = {0x20ac, '1', '2'};
    uint64_t flat = make_string(&strings[0], 8, 3, 'a' | 0xe9 << 8 | 'c' << 16, 0);
    uint64_t external = make_string(&strings[1], 2, 3, 0, (uintptr_t)outside);
    uint64_t joined = make_string(&strings[2], 1, 6, flat, external);
    uint64_t sliced = make_string(&strings[3], 3, 4, joined, UINT64_C(1) << 32);
    uint64_t thin = make_string(&strings[4], 5, 4, sliced, 0);
    uint64_t circle = make_string(&strings[5], 1, 6, (uintptr_t)&strings[5] + 1, flat);
    remote_begin(remote);
    AUTO_FREE char *text = v8_string_text(&heap, thin);
    ck_assert_str_eq(text, "éc€1");
    ck_assert_ptr_null(v8_string_text(&heap, circle));
    ck_assert_ptr_null(v8_string_text(&heap, 0));
    process_close(&process);
}
END_TEST

UNIT_MAIN("v8", each_instruction_gets_the_inlining_of_its_position,
          a_safepoint_is_found_by_its_call_or_its_exit,
          a_translation_may_borrow_from_an_earlier_one,
          the_return_address_is_followed_through_prologues_and_epilogues,
          lines_end_as_in_javascript, strings_of_every_shape_are_read)
