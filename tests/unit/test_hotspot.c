/* HotSpot's compact encodings against encoders written here, and the idioms of its interpreter. */
#include "runtime/hotspot/encodings.h"
#include "runtime/hotspot/x86_64.h"
#include "unit.h"
#include "util/hash.h"

#define ROUNDS 2000

typedef VEC(uint8_t) buffer;

static uint32_t draw(uint64_t *seed)
{
    *seed = hash_mix(*seed, 1);
    return (uint32_t)*seed >> (*seed >> 32) % 32;
}

static void put_number(buffer *out, uint32_t number, bool avoids_zero)
{
    uint32_t low_values = 192 - avoids_zero;
    for (int i = 0; i < 4 && number >= low_values; i++) {
        number -= low_values;
        VEC_PUSH(out, 192 + number % 64);
        number /= 64;
    }
    VEC_PUSH(out, number + avoids_zero);
}

static void put_signed(buffer *out, int32_t number, bool avoids_zero)
{
    put_number(out, number < 0 ? -2 * number - 1 : 2 * number, avoids_zero);
}

static struct hotspot_stream stream_of(const buffer *in, size_t size, bool avoids_zero)
{
    return (struct hotspot_stream){bytes_from(in->items, size, 0), avoids_zero};
}

START_TEST(numbers_come_back_and_a_cut_one_is_noticed)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_VEC buffer bytes = {0};
        uint32_t number = round < 2 ? UINT32_MAX : draw(&seed);
        put_number(&bytes, number, round % 2);
        struct hotspot_stream whole = stream_of(&bytes, bytes.count, round % 2);
        ck_assert_uint_eq(hotspot_stream_number(&whole), number);
        ck_assert(!whole.bytes.overrun && whole.bytes.at == whole.bytes.end);
        struct hotspot_stream cut = stream_of(&bytes, bytes.count - 1, round % 2);
        hotspot_stream_number(&cut);
        ck_assert(cut.bytes.overrun);
    }
}

START_TEST(each_bytecode_has_the_line_that_starts_last_before_it)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_VEC buffer table = {0};
        uint32_t wanted = draw(&seed) % 500;
        int32_t bci = 0, line = 0;
        int64_t expected = PROFILE_UNKNOWN;
        for (int entry = 0; entry < 20; entry++) {
            int32_t bci_step = 1 + (int32_t)(draw(&seed) % 40);
            int32_t line_step = draw(&seed) % 2 ? 1 : (int32_t)(draw(&seed) % 5000) - line;
            if (bci_step < 31 && line_step >= 0 && line_step < 8) {
                VEC_PUSH(&table, bci_step << 3 | line_step);
            } else {
                VEC_PUSH(&table, 0xff);
                put_signed(&table, bci_step, round % 2);
                put_signed(&table, line_step, round % 2);
            }
            bci += bci_step;
            line += line_step;
            expected = (uint32_t)bci <= wanted ? line : expected;
        }
        VEC_PUSH(&table, 0);
        struct hotspot_stream whole = stream_of(&table, table.count, round % 2);
        ck_assert_int_eq(hotspot_stream_line(&whole, wanted), expected);
        struct hotspot_stream cut = stream_of(&table, draw(&seed) % table.count, round % 2);
        int64_t found = hotspot_stream_line(&cut, wanted);
        ck_assert(found == expected || found == PROFILE_UNKNOWN);
    }
}

START_TEST(a_field_is_followed_by_what_its_flags_announce)
{
    uint64_t seed = 3;
    AUTO_VEC buffer table = {0};
    for (uint32_t flags = 0; flags < 32; flags++) {
        const uint32_t numbers[] = {flags + 300, draw(&seed), 8 * flags, flags % 2 * 8, flags};
        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            put_number(&table, numbers[i], true);
        for (int extra = __builtin_popcount(flags & 0x15); extra; extra--)
            put_number(&table, draw(&seed), true);
    }
    struct hotspot_stream stream = stream_of(&table, table.count, true);
    for (uint32_t flags = 0; flags < 32; flags++) {
        struct hotspot_java_field field = hotspot_stream_field(&stream);
        ck_assert(field.name == flags + 300 && field.offset == 8 * flags);
        ck_assert(field.is_static == flags % 2);
    }
}

START_TEST(names_become_plain_utf8_or_are_refused)
{
    static const char *const cases[][2] = {
        {"settle", "settle"},
        {"prüfen帳", "prüfen帳"},
        {"\xed\xa0\xb5\xed\xb0\x80", "𝐀"},
        {"", NULL},
        {"a\n", NULL},
        {"\x80", NULL},
        {"a\xe5\xb8", NULL},
        {"𝐀", NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = hotspot_decode_name(cases[i][0], strlen(cases[i][0]));
        ck_assert_pstr_eq(name, cases[i][1]);
    }
}

START_TEST(a_hidden_class_loses_its_address)
{
    char hidden[] = "com/shop/Ledger$$Lambda$14+0x0000000800c01000", plain[] = "a/B+c";
    hotspot_tidy_class_name(hidden);
    hotspot_tidy_class_name(plain);
    ck_assert_str_eq(hidden, "com.shop.Ledger$$Lambda$14");
    ck_assert_str_eq(plain, "a.B+c");
}

#ifdef __x86_64__
START_TEST(a_frame_is_gone_from_its_leave_to_its_return)
{
    /* nop; leave; pop %r13; mov %rbx, %rsp; push %r13; ret; nop */
    static const uint8_t code[] = "\x90\xc9\x41\x5d\x48\x8b\xe3\x41\x55\xc3\x90";
    AUTO_VEC hotspot_gaps gaps = {0};
    hotspot_machine.find_gaps(&(struct hotspot_codelet){code, sizeof(code) - 1, .address = 100},
                              &gaps);
    ck_assert_uint_eq(gaps.count, 2);
    const struct hotspot_gap *popping = &gaps.items[0], *popped = &gaps.items[1];
    ck_assert(popping->start == 102 && popping->return_register == HOTSPOT_ON_STACK);
    ck_assert(popped->start == 104 && popped->end == 110 && popped->return_register == 13);
    ck_assert(popping->sp_register == 3 && popped->sp_register == 3);
}
#define MACHINE_TESTS , a_frame_is_gone_from_its_leave_to_its_return
#else
#define MACHINE_TESTS /* those of aarch64 have a file of their own, and run anywhere */
#endif

UNIT_MAIN("hotspot", numbers_come_back_and_a_cut_one_is_noticed,
          each_bytecode_has_the_line_that_starts_last_before_it,
          a_field_is_followed_by_what_its_flags_announce, names_become_plain_utf8_or_are_refused,
          a_hidden_class_loses_its_address MACHINE_TESTS)
