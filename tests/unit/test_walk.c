/* Walks of snapshots that are built by hand, through code that has only frame pointers. */
#include "unit.h"
#include "unwind/unwinder.h"

#define STACK UINT64_C(0x7f0000001000)
#define OTHER_STACK UINT64_C(0x7e0000001000)
#define CODE UINT64_C(0x400000)

static bool locate(void *source, uint64_t address, struct code_region *region_ret)
{
    (void)source;
    *region_ret = (struct code_region){.kind = FRAME_JIT};
    return address - CODE < 0x1000;
}

static size_t read_no_code(void *source, uint64_t address, void *buffer, size_t size)
{
    (void)source, (void)address, (void)buffer, (void)size;
    return 0;
}

/* Each frame is the caller's frame pointer and a return address. */
static const uint64_t words[] = {0, 0,          STACK + 48,  CODE + 0x20, 0,
                                 0, STACK + 64, CODE + 0x30, 0,           0};

static struct snapshot build(uint64_t pc, const uint64_t *stack, size_t count)
{
    struct snapshot snapshot = {
        .ranges = {{STACK, count * sizeof(*stack), (const unsigned char *)stack}},
        .range_count = 1};
    registers_set(&snapshot.registers, REGISTER_PC, pc);
    registers_set(&snapshot.registers, REGISTER_SP, STACK);
    registers_set(&snapshot.registers, REGISTER_FP, STACK + 16);
    return snapshot;
}

static const struct walk *walk_of(struct snapshot snapshot)
{
    static struct unwinder *unwinder;
    unwinder = unwinder ?: unwinder_new();
    return unwinder_walk(unwinder, &(struct code_map){1, locate, .code = {read_no_code, NULL}},
                         &snapshot);
}

START_TEST(each_frame_has_its_address_kind_and_stack_pointer)
{
    const struct walk *walk = walk_of(build(CODE + 0x10, words, ARRAY_SIZE(words)));
    ck_assert_uint_eq(walk->frames.count, 3);
    for (size_t i = 0; i < 3; i++) {
        const struct frame *frame = &walk->frames.items[i];
        ck_assert_uint_eq(frame->address, CODE + 0x10 * (i + 1));
        ck_assert_uint_eq(frame->sp, STACK + 32 * i);
        ck_assert_int_eq(frame->kind, FRAME_JIT);
        ck_assert_int_eq(frame->is_return_address, i > 0);
    }
}
END_TEST

START_TEST(a_walk_says_what_it_lacks)
{
    const struct walk *walk = walk_of(build(CODE + 0x10, words, 6));
    ck_assert_int_eq(walk->end, WALK_NEEDS_BYTES);
    ck_assert_uint_eq(walk->frames.count, 2);

    struct snapshot blocked = build(CODE + 0x10, words, ARRAY_SIZE(words));
    blocked.registers.known &= ~(UINT64_C(1) << REGISTER_FP);
    ck_assert_int_eq(walk_of(blocked)->end, WALK_NEEDS_REGISTER);

    walk = walk_of(build(CODE - 1, words, ARRAY_SIZE(words)));
    ck_assert_int_eq(walk->end, WALK_UNKNOWN_CODE);
    ck_assert_int_eq(walk->frames.items[0].kind, FRAME_UNKNOWN);
}
END_TEST

START_TEST(a_snapshot_is_the_same_after_its_parts_have_travelled)
{
    struct snapshot snapshot = build(CODE + 0x10, words, ARRAY_SIZE(words));
    snapshot.ranges[snapshot.range_count++] = (struct stack_range){OTHER_STACK, 3, (void *)"abc"};
    snapshot.extras[snapshot.extra_count++] = (struct snapshot_extra){7, 5, (void *)"extra"};
    struct iovec parts[SNAPSHOT_MAX_PARTS];
    AUTO_VEC VEC(unsigned char) wire = {0};
    for (size_t i = 0, count = snapshot_list_parts(&snapshot, parts); i < count; i++)
        VEC_APPEND(&wire, parts[i].iov_base, parts[i].iov_len);
    snapshot_attach_parts(&snapshot, wire.items);

    char extra[5];
    ck_assert(snapshot_read_extra(&snapshot, 7, extra, sizeof(extra)));
    ck_assert_mem_eq(extra, "extra", sizeof(extra));
    ck_assert(!snapshot_read_extra(&snapshot, 8, extra, sizeof(extra)));
    ck_assert_mem_eq(snapshot.ranges[1].bytes, "abc", 3);
    ck_assert_uint_eq(walk_of(snapshot)->frames.count, 3);
}
END_TEST

UNIT_MAIN("walk", each_frame_has_its_address_kind_and_stack_pointer, a_walk_says_what_it_lacks,
          a_snapshot_is_the_same_after_its_parts_have_travelled)
