#include <inttypes.h>
#include <stdio.h>

#include "unit.h"
#include "util/cleanup.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/random.h"
#include "util/string_pool.h"
#include "util/text.h"
#include "util/text_width.h"
#include "util/units.h"

START_TEST(a_map_agrees_with_an_array)
{
    enum {
        KEYS = 500
    };
    uint64_t seed = 1, expected[KEYS] = {0}, value;
    struct int_map map = {0};
    for (int step = 1; step <= 20000; step++) {
        uint64_t key = random_below(&seed, KEYS);
        ck_assert_uint_eq(int_map_get(&map, key, &value) ? value : 0, expected[key]);
        expected[key] = random_below(&seed, 2) ? step : 0;
        if (expected[key])
            int_map_put(&map, key, expected[key]);
        else
            int_map_remove(&map, key);
    }
    int_map_free(&map);
}
END_TEST

START_TEST(equal_strings_share_an_address)
{
    struct string_pool pool = {0};
    const char *first = string_pool_add(&pool, "name 7");
    for (int i = 0; i < 1000; i++) {
        char text[16];
        snprintf(text, sizeof(text), "name %d", i);
        ck_assert_str_eq(string_pool_add(&pool, text), text);
    }
    ck_assert_ptr_eq(string_pool_add_bytes(&pool, "name 77", 6), first);
    ck_assert_uint_eq(pool.strings.count, 1000);
    string_pool_free(&pool);
}
END_TEST

START_TEST(durations_read_as_written)
{
    uint64_t seed = 2;
    int64_t ns;
    for (int i = 0; i < 2000; i++) {
        int64_t part[4];
        for (int unit = 0; unit < 4; unit++)
            part[unit] = 1 + (int64_t)random_below(&seed, 99);
        char text[64];
        snprintf(text, sizeof(text), "%" PRId64 "h%" PRId64 "m%" PRId64 ".5s%" PRId64 "ms", part[0],
                 part[1], part[2], part[3]);
        ck_assert(units_parse_duration(text, &ns));
        ck_assert_int_eq(ns, (((part[0] * 60 + part[1]) * 60 + part[2]) * 1000 + 500 + part[3]) *
                                 NS_PER_MS);
    }
    ck_assert(units_parse_duration("10", &ns) && ns == 10 * NS_PER_S);
    ck_assert(units_parse_duration("500ms", &ns) && ns == 500 * NS_PER_MS);
}
END_TEST

START_TEST(anything_else_is_no_duration)
{
    static const char *const texts[] = {"",     "0",    "0s",   "-1",  "+1", "1e3",   "nan",
                                        "0x10", "1m30", "1s1m", "1ss", "s",  "1 s",   "1.",
                                        "1,5s", "1d",   "5s5s", " 1",  "1S", "99999h"};
    int64_t ns;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(!units_parse_duration(texts[i], &ns), "accepted '%s'", texts[i]);
}
END_TEST

static void assert_valid(const char *text, uint32_t lowest)
{
    uint32_t code;
    for (size_t length; *text; text += length) {
        length = text_decode(text, &code);
        if (!length || code < lowest)
            ck_abort_msg("bad byte %02x", (unsigned char)*text);
    }
}

START_TEST(any_bytes_become_valid_text)
{
    uint64_t seed = 3;
    for (int i = 0; i < 5000; i++) {
        char bytes[12] = {0};
        for (size_t at = 0; at + 1 < sizeof(bytes); at++)
            bytes[at] = (char)random_next(&seed);
        char *repaired = text_repair_utf8(bytes), *printable = text_printable(bytes);
        assert_valid(repaired, 1);
        assert_valid(printable, ' ');
        free(repaired);
        free(printable);
    }
    char *shown = text_printable("na\xc3\xafve \033[2J \xc0\xaf \xed\xa0\x80");
    ck_assert_str_eq(shown, "na\xc3\xafve \\x1b[2J \\xc0\\xaf \\xed\\xa0\\x80");
    free(shown);
}
END_TEST

START_TEST(numbers_read_well)
{
    ck_assert_str_eq(text_count(-1234567).text, "-1,234,567");
    ck_assert_str_eq(text_count(999).text, "999");
    ck_assert_str_eq(text_bytes(1288699904).text, "1.2 GiB");
    ck_assert_str_eq(text_bytes(-14.0 * MIB).text, "-14 MiB");
    ck_assert_str_eq(text_duration(61000).text, "61 us");
}
END_TEST

START_TEST(a_long_name_keeps_its_telling_part)
{
    static const struct {
        const char *text;
        int width;
        const char *fitted;
    } cases[] = {
        {"com.shop.books.Ledger.settle", 28, "com.shop.books.Ledger.settle"},
        {"com.shop.books.Ledger.settle", 27, "..shop.books.Ledger.settle"},
        {"com.shop.books.Ledger.settle (35%)", 22, "..Ledger.settle (35%)"},
        {"waiting in read < Shop.Books.Ledger..ctor", 33, "waiting in read < ..Ledger..ctor"},
        {"com.shop.Ledger.settle", 10, "..Ledger.."},
        {"web3.eu.example.org", 12, "web3.eu.ex.."},
        {"std::map<int, long>::at(int const&)", 22, "std::map<..>::at(..)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *fitted = text_fit(cases[i].text, cases[i].width);
        ck_assert_str_eq(fitted, cases[i].fitted);
    }
}
END_TEST

UNIT_MAIN("util", a_long_name_keeps_its_telling_part, a_map_agrees_with_an_array,
          equal_strings_share_an_address, durations_read_as_written, anything_else_is_no_duration,
          any_bytes_become_valid_text, numbers_read_well)
