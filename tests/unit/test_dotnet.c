/* The parsers of .NET's unwind codes, tables of code and metadata. */
#include "runtime/dotnet/code_tables.h"
#include "runtime/dotnet/contract.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/unwind.h"
#include "unit.h"
#include "util/random.h"

#define ROUNDS 20000
#define RBX 3
#define R15 15

typedef VEC(uint8_t) buffer;

static size_t read_buffer(void *source, uint64_t address, void *bytes, size_t size)
{
    const buffer *from = source;
    size = address < from->count ? MIN(size, from->count - address) : 0;
    if (size)
        memcpy(bytes, from->items + address, size);
    return size;
}

static void put(buffer *to, uint64_t value, size_t size)
{
    VEC_APPEND(to, &value, size);
}

static void put_at(buffer *to, size_t offset, uint64_t value, size_t size)
{
    while (to->count < offset)
        put(to, 0, 1);
    put(to, value, size);
}

#define BYTES(text) (&(buffer){(uint8_t *)(text), sizeof(text) - 1, 0})

static struct frame_layout decode(void *info, uint64_t offset)
{
    struct frame_layout layout;
    ck_assert(dotnet_unwind_decode(&(struct code_reader){read_buffer, info}, 0, offset, &layout));
    return layout;
}

/** Where @number is saved, or 0. */
static int slot_of(const struct frame_layout *layout, unsigned number)
{
    for (unsigned i = 0; i < layout->saved_count; i++) {
        if (layout->saved_register[i] == number)
            return layout->saved_offset[i];
    }
    return 0;
}

START_TEST(a_frame_grows_with_each_instruction_of_the_prologue)
{
    /* push %rbp; push %r15; sub $0x1008, %rsp */
    void *info = BYTES("\x01\x0a\x04\x00\x0a\x01\x01\x02\x03\xf0\x01\x50");
    const int sizes[] = {8, 16, 16, 24, 24, 24, 24, 24, 24, 24, 0x1020, 0x1020};
    for (size_t offset = 0; offset < ARRAY_SIZE(sizes); offset++) {
        struct frame_layout layout = decode(info, offset);
        ck_assert_int_eq(layout.cfa_register, REGISTER_SP);
        ck_assert_int_eq(layout.cfa_offset, sizes[offset]);
        ck_assert_int_eq(slot_of(&layout, REGISTER_FP), offset >= 1 ? -16 : 0);
        ck_assert_int_eq(slot_of(&layout, R15), offset >= 3 ? -24 : 0);
    }
}
END_TEST

START_TEST(a_frame_of_varying_size_goes_by_its_frame_pointer)
{
    /* push %rbp; sub $size, %rsp; lea size(%rsp), %rbp, for the sizes 0x20 and 0x400 */
    void *infos[] = {
        BYTES("\x01\x0a\x03\x25\x0a\x03\x05\x32\x01\x50"),
        BYTES("\x01\x0a\x06\xf5\x0a\x0b\x40\x00\x00\x00\x05\x01\x80\x00\x01\x50"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(infos); i++) {
        ck_assert_int_eq(decode(infos[i], 9).cfa_register, REGISTER_SP);
        struct frame_layout layout = decode(infos[i], 10);
        ck_assert_int_eq(layout.cfa_register, REGISTER_FP);
        ck_assert_int_eq(layout.cfa_offset, 16);
        ck_assert_int_eq(slot_of(&layout, REGISTER_FP), -16);
    }
}
END_TEST

START_TEST(a_replacement_has_the_frame_that_it_replaced_from_the_start)
{
    /* Inherited: push %rbp and 0x48 bytes. Its own: 0x10 bytes, and then mov %rbx, 0x50(%rsp). */
    void *info = BYTES("\x01\x0c\x05\x00\x0c\x34\x0a\x00\x04\x12\x00\x82\x00\x50");
    ck_assert_int_eq(decode(info, 0).cfa_offset, 0x58);
    struct frame_layout layout = decode(info, 12);
    ck_assert_int_eq(layout.cfa_offset, 0x68);
    ck_assert_int_eq(slot_of(&layout, RBX), -24);
}
END_TEST

/** The size of what is left of the frame at @offset in the function @code, or 0 if it is whole. */
static int left_at(buffer *code, uint64_t offset)
{
    struct frame_layout layout;
    struct code_reader memory = {read_buffer, code};
    return dotnet_unwind_epilogue(&memory, offset, 0, code->count, &layout) ? layout.cfa_offset : 0;
}

START_TEST(an_epilogue_is_known_by_its_instructions)
{
    buffer *code = BYTES("\x48\x83\xc4\x08\x5b\x41\x5f\x5d\xc3");
    ck_assert_int_eq(left_at(code, 0), 0);
    ck_assert_int_eq(left_at(code, 4), 32);
    ck_assert_int_eq(left_at(code, 5), 24);
    ck_assert_int_eq(left_at(code, 7), 16);
    ck_assert_int_eq(left_at(code, 8), 8);
}
END_TEST

START_TEST(a_tail_call_is_told_from_a_jump_inside_the_method)
{
    ck_assert_int_eq(left_at(BYTES("\x90\xe9\x01\x00\x00\x00\x90"), 1), 8);
    ck_assert_int_eq(left_at(BYTES("\x90\xe9\x00\x00\x00\x00\x90"), 1), 0);
    ck_assert_int_eq(left_at(BYTES("\x90\x90\xeb\xfd"), 2), 0);
    ck_assert_int_eq(left_at(BYTES("\x90\x90\xeb\xf0"), 2), 8);
    ck_assert_int_eq(left_at(BYTES("\xff\x25\x00\x10\x00\x00"), 0), 8);
    ck_assert_int_eq(left_at(BYTES("\x48\xff\xe0"), 0), 8);
    ck_assert_int_eq(left_at(BYTES("\xff\xe0"), 0), 0);
    ck_assert_int_eq(left_at(BYTES("\x48\xff\xc0"), 0), 0);
}
END_TEST

START_TEST(any_unwind_codes_give_a_frame_above_the_stack_pointer_or_none)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_VEC buffer info = {0};
        put(&info, 1 | random_below(&seed, 6) << 16 | random_below(&seed, 256) << 24, 4);
        put(&info, random_next(&seed), 8);
        struct frame_layout layout;
        if (dotnet_unwind_decode(&(struct code_reader){read_buffer, &info}, 0, 200, &layout))
            ck_assert(layout.cfa_offset >= 8 && layout.cfa_register < REGISTER_COUNT);
        ck_assert_int_ge(left_at(&info, 4), 0);
    }
}
END_TEST

static struct remote *own_memory(struct process *process)
{
    ck_assert_ptr_null(process_open(getpid(), process));
    struct remote *remote = MEM_NEW(struct remote);
    remote->process = process;
    remote_begin(remote);
    return remote;
}

START_TEST(a_nibble_map_leads_to_the_start_of_each_block)
{
    AUTO(process_close) struct process process;
    AUTO_FREE struct remote *remote = own_memory(&process);
    uint64_t seed = 2;
    for (int round = 0; round < 200; round++) {
        uint32_t map[256] = {0}, starts[20], start = 0;
        for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
            start += 32 + 4 * random_below(&seed, i % 2 ? 500 : 4);
            starts[i] = start;
            map[start / 256] |= (start % 32 / 4 + 1) << (28 - start % 256 / 32 * 4);
            if (!i || round % 2)
                continue;
            /* As from .NET 10 on. */
            for (uint32_t word = starts[i - 1] / 256 + 1; word < start / 256; word++)
                map[word] = (starts[i - 1] & ~15U) + 9 + starts[i - 1] % 16 / 4;
        }
        remote_begin(remote);
        uint64_t found;
        ck_assert(!dotnet_nibble_map_find(remote, (uintptr_t)map, starts[0] - 1, &found));
        for (size_t i = 0; i + 1 < ARRAY_SIZE(starts); i++) {
            uint64_t offsets[] = {starts[i], (starts[i] + starts[i + 1]) / 2, starts[i + 1] - 1};
            for (size_t k = 0; k < ARRAY_SIZE(offsets); k++) {
                ck_assert(dotnet_nibble_map_find(remote, (uintptr_t)map, offsets[k], &found));
                ck_assert_uint_eq(found, starts[i]);
            }
        }
    }
}
END_TEST

START_TEST(a_hash_map_without_a_free_slot_fails_and_does_not_miss)
{
    AUTO(process_close) struct process process;
    AUTO_FREE struct remote *remote = own_memory(&process);
    uint64_t buckets[6][8];
    memset(buckets, 1, sizeof(buckets));
    buckets[0][0] = 5;
    buckets[3][2] = 0x7000;
    buckets[3][6] = UINT64_C(1) << 63 | 0x1234;
    ck_assert_uint_eq(dotnet_hash_map_find(remote, (uintptr_t)buckets, 0x7000), 0x2468);
    ck_assert(!remote->failed);
    ck_assert_uint_eq(dotnet_hash_map_find(remote, (uintptr_t)buckets, 0x7010), 0);
    ck_assert(remote->failed);
}
END_TEST

/** Shop.Ledger has Settle and, nested in it, Entry has Post. Its section is 0x2000 further up. */
static buffer make_assembly(size_t string_bytes)
{
    static const char strings[] = "\0Shop.dll\0Shop\0Ledger\0Entry\0Settle\0Post";
    enum {
        FILE_NAME = 1,
        SHOP = 10,
        LEDGER = 15,
        ENTRY = 22,
        SETTLE = 28,
        POST = 35
    };
    buffer file = {0};
    put(&file, 0x5a4d, 2);
    put_at(&file, 0x3c, 0x40, 4);
    put_at(&file, 0x46, 1, 2);
    put_at(&file, 0x54, 224, 2);
    put_at(&file, 0x58 + 208, 0x2180, 4);
    put_at(&file, 0x58 + 224 + 12, 0x2180 | UINT64_C(0x1000) << 32, 8);
    put(&file, 0x180, 4);
    put_at(&file, 0x188, 0x21a0, 4);
    put_at(&file, 0x1a0, 0x424a5342, 4);
    put_at(&file, 0x1b2, 2, 2);
    put(&file, 0x80, 8);
    VEC_APPEND(&file, "#~\0", 4);
    put(&file, 0x40 | sizeof(strings) << 32, 8);
    VEC_APPEND(&file, "#Strings", 8);
    put_at(&file, 0x1df, 0, 1);
    VEC_APPEND(&file, strings, sizeof(strings));

    put_at(&file, 0x226, string_bytes == 4, 2);
    put(&file, 1 | 1 << 2 | 1 << 6 | UINT64_C(1) << 0x29, 8);
    const uint32_t s = string_bytes;
    /* clang-format off */
    const uint32_t cells[][2] = {
        {0, 8}, {1, 4}, {2, 4}, {2, 4}, {1, 4},
        {0, 2}, {FILE_NAME, s}, {0, 6},
        {1, 4}, {LEDGER, s}, {SHOP, s}, {0, 4}, {1, 2},
        {2, 4}, {ENTRY, s}, {0, s}, {0, 4}, {2, 2},
        {0, 8}, {SETTLE, s}, {0, 4},
        {0, 8}, {POST, s}, {0, 4},
        {2, 2}, {1, 2},
    };
    /* clang-format on */
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
        put(&file, cells[i][0], cells[i][1]);
    return file;
}

static char *name_in(buffer *file, uint32_t type, uint32_t method)
{
    struct dotnet_image image = {{read_buffer, file}, .size = file->count};
    struct dotnet_metadata metadata;
    if (!dotnet_metadata_open(&image, &metadata))
        return NULL;
    return type ? dotnet_metadata_method_name(&metadata, type, method)
                : dotnet_metadata_module_name(&metadata);
}

static void check_name(buffer *file, uint32_t type, uint32_t method, const char *expected)
{
    AUTO_FREE char *name = name_in(file, type, method);
    ck_assert_pstr_eq(name, expected);
}

START_TEST(a_method_is_named_after_the_types_that_hold_it)
{
    for (size_t string_bytes = 2; string_bytes <= 4; string_bytes += 2) {
        AUTO_VEC buffer file = make_assembly(string_bytes);
        check_name(&file, 0, 0, "Shop.dll");
        check_name(&file, 1, 1, "Shop.Ledger.Settle");
        check_name(&file, 2, 2, "Shop.Ledger.Entry.Post");
        check_name(&file, 1, 2, NULL);
        check_name(&file, 2, 1, NULL);
        check_name(&file, 2, 3, NULL);
        check_name(&file, 3, 2, NULL);
    }
}
END_TEST

START_TEST(a_type_that_is_nested_in_itself_has_no_name)
{
    AUTO_VEC buffer file = make_assembly(2);
    file.items[file.count - 2] = 2;
    check_name(&file, 2, 2, NULL);
}
END_TEST

START_TEST(damaged_metadata_gives_a_bounded_name_or_none)
{
    uint64_t seed = 3;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_VEC buffer file = make_assembly(2);
        for (int i = 0; i <= round % 8; i++)
            file.items[random_below(&seed, file.count)] = random_next(&seed);
        AUTO_FREE char *name = name_in(&file, 2, 2);
        ck_assert(!name || (*name && strlen(name) < 8 * KIB));
    }
}
END_TEST

START_TEST(a_contract_replaces_only_the_offsets_that_it_has)
{
    const char *text = "{\"types\": {\"Thread\": {\"OSId\": [300, \"nuint\"], \"Id\": -1}}}";
    uint64_t offsets[] = {1, 2, 3};
    struct dotnet_field fields[] = {
        {"Thread", "OSId", &offsets[0]}, {"Thread", "Id", &offsets[1]}, {"A", "B", &offsets[2]}};
    ck_assert_ptr_null(dotnet_contract_find(text, strlen(text), fields, ARRAY_SIZE(fields)));
    ck_assert(offsets[0] == 300 && offsets[1] == 2 && offsets[2] == 3);
}
END_TEST

UNIT_MAIN("dotnet", a_frame_grows_with_each_instruction_of_the_prologue,
          a_frame_of_varying_size_goes_by_its_frame_pointer,
          a_replacement_has_the_frame_that_it_replaced_from_the_start,
          an_epilogue_is_known_by_its_instructions,
          a_tail_call_is_told_from_a_jump_inside_the_method,
          any_unwind_codes_give_a_frame_above_the_stack_pointer_or_none,
          a_nibble_map_leads_to_the_start_of_each_block,
          a_hash_map_without_a_free_slot_fails_and_does_not_miss,
          a_method_is_named_after_the_types_that_hold_it,
          a_type_that_is_nested_in_itself_has_no_name,
          damaged_metadata_gives_a_bounded_name_or_none,
          a_contract_replaces_only_the_offsets_that_it_has)
