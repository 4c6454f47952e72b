#include <fcntl.h>
#include <stdio.h>

#include "../fuzz/exercise.h"
#include "../fuzz/short_names.h"
#include "elf/ranges.h"
#include "symbolize/demangle.h"
#include "unit.h"
#include "util/text_stream.h"

START_TEST(names_read_as_in_the_source)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.constprop.0.isra.0", "parse"},
        {"parse.cold", "parse"},
        {"pkg.part.name", "pkg.part.name"},
        {"_ZN4shop6Ledger6settleEi@V1", "shop::Ledger::settle(int)"},
        {"_ZN4shop6Ledger6settleEi.part.3", "shop::Ledger::settle(int)"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"},
        {"_RNvNtCs1234_7orchard5trees4tend", "orchard::trees::tend"},
        {"_D4shop6settleFiZv", "shop.settle(int)"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"_DYNAMIC", "_DYNAMIC"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        ck_assert_str_eq(name, cases[i][1]);
    }
}
END_TEST

START_TEST(a_name_that_would_expand_without_end_is_kept)
{
    /* Each parameter is a pair of the one before. */
    char name[1000] = "_Z1f1PIiiE";
    for (int i = 0; i < 35; i++) {
        char previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i];
        sprintf(name + strlen(name), "S_IS%c_S%c_E", previous, previous);
    }
    AUTO_FREE char *result = demangle(name);
    ck_assert_str_eq(result, name);
}
END_TEST

START_TEST(a_short_name_keeps_the_telling_part)
{
    static const char *const cases[][2] = {
        {"shop::Ledger::add(std::__cxx11::string const&)", "shop::Ledger::add(string const&)"},
        {"shop::books::Ledger<long>::settle(int, int) const", "..Ledger<long>::settle(..)"},
        {"(anonymous namespace)::name[abi:cxx11]()", "name()"},
        {"std::map<std::pair<int, int>, long>::operator[](int&&)", "std::map::operator[]"},
        {"std::operator<< <std::char_traits<char> >(int)", "std::operator<<"},
        {"shop::books::run(int)::{lambda()#1}::operator()() const",
         "..books::run::{lambda#1}::operator()"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<Vec<T> as Drop>::drop"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "Vec::drop"},
        {"core::iter::Map::fold::<fn(u8) -> u8>", "..Map::fold"},
        {"orchard::trees::Tree::tend::{{closure}}", "..Tree::tend::{{closure}}"},
        {"com.shop.books.Ledger$Entry.<init>", "..Ledger$Entry.<init>"},
        {"com.shop.Ledger.reconcileAccounts (35%)", "..reconcileAccounts (35%)"},
        {"github.com/shop/api/books.(*Ledger).Settle.func1", "..(*Ledger).Settle.func1"},
        {"slices.Sort[go.shape.[]int,go.shape.int]", "slices.Sort[..]"},
        {"waiting in read < shop::books::Ledger::load(int)", "waiting in read < ..Ledger::load"},
        {"ngx_http_upstream_process_header", "ngx_http..s_header"},
        {"memmove-vec-unaligned-erms.S:598", "memmove-..:598"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = short_name(cases[i][0], text_width(cases[i][1]));
        ck_assert_str_eq(name, cases[i][1]);
    }
}
END_TEST

static char *random_name(uint64_t *seed, uint64_t most_pieces)
{
    static const char *const pieces[] = {
        "std", "Ledger", "settle", "::", "::", ".",  "/",        "<",     ">",     "(",        ")",
        "[",   "]",      "{",      "}",  ", ", " ",  " as ",     " < ",   "->",    "$",        "#2",
        "é",   "漢",     " const", ":1", "..", "()", "operator", "func1", "[abi:", "e\xcc\x81"};
    struct text_stream name;
    text_stream_open(&name);
    for (uint64_t count = random_below(seed, most_pieces); count; count--)
        fputs(pieces[random_below(seed, ARRAY_SIZE(pieces))], name.out);
    return text_stream_close(&name);
}

START_TEST(short_names_fit_and_stay_distinct)
{
    enum {
        COUNT = 6
    };
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        AUTO_FREE char *start = random_name(&seed, 20), *end = random_name(&seed, 20);
        AUTO(string_pool_free) struct string_pool pool = {0};
        const char *names[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            AUTO_FREE char *middle = random_name(&seed, 4);
            AUTO_FREE char *name = mem_printf("%s%s%s", start, middle, end);
            names[i] = string_pool_add(&pool, name);
        }
        const char *fault = short_names_fault(names, COUNT, (int)random_below(&seed, 50));
        ck_assert_msg(!fault, "round %d: %s", (int)round, fault);
    }
}
END_TEST

static void check_map(const char *text, uint64_t address, const char *expected)
{
    AUTO_CLOSE int fd = exercise_file(text, strlen(text));
    struct perf_map_query query = {.address = address};
    perf_map_search(fd, &query, 1, NULL);
    ck_assert_pstr_eq(query.name, expected);
    free(query.name);
}

START_TEST(perf_map_lines)
{
    check_map("1000 10 JS:*f a b.js:1\n", 0x100f, "JS:*f a b.js:1");
    check_map("1000 10 f\n", 0x1010, NULL);
    check_map("0x1000 0x10 f\r\n", 0x1000, "f");
    check_map("1000 100 old\n1008 8 new\n", 0x1008, "new");
    check_map("1000 100 old\n1008 8 new\n", 0x1010, "old");
    check_map("1000 10 whole\n1000 10 half writ", 0x1000, "whole");
    check_map("1000 10 f\n1000 -1 g\n1000 10\n1000x 10 h\n1 ffffffffffffffff i\n", 0x1000, "f");
}
END_TEST

START_TEST(a_perf_map_is_read_across_buffers_and_long_lines)
{
    enum {
        LINES = 20000
    };
    AUTO_CLOSE int fd = exercise_file("", 0);
    AUTO_FREE struct perf_map_query *queries = mem_alloc(LINES, sizeof(*queries));
    for (int i = 0; i < LINES; i++) {
        dprintf(fd, "%x 10 %d\n", i * 16, i);
        if (i % 5000 == 0)
            dprintf(fd, "0 100000 %0*d 100000 tail\n", 3 * (int)PERF_MAP_MAX_LINE_BYTES, 0);
        queries[LINES - 1 - i] = (struct perf_map_query){i * 16 + 15, i, NULL};
    }
    perf_map_search(fd, queries, LINES, NULL);
    for (int i = 0; i < LINES; i++) {
        AUTO_FREE char *expected = mem_printf("%u", queries[i].tag);
        AUTO_FREE char *found = queries[i].name;
        ck_assert_pstr_eq(found, expected);
    }
}
END_TEST

START_TEST(ranges_agree_with_a_plain_search)
{
    for (uint64_t round = 0; round < 300; round++) {
        uint64_t seed = round;
        AUTO_VEC range_list ranges = {0};
        for (uint64_t count = random_below(&seed, 20); count; count--)
            ranges_add(&ranges, random_below(&seed, 100), random_below(&seed, 100), count);
        ranges_sort(&ranges);
        for (uint64_t address = 0; address < 100; address++) {
            int64_t latest = -1;
            VEC_FOREACH (range, &ranges) {
                if (range->start <= address && address < range->end)
                    latest = MAX(latest, (int64_t)range->start);
            }
            const struct range *found = ranges_find(&ranges, address);
            ck_assert(found ? (int64_t)found->start == latest && address < found->end : latest < 0);
        }
    }
}
END_TEST

UNIT_MAIN("names", names_read_as_in_the_source, a_name_that_would_expand_without_end_is_kept,
          a_short_name_keeps_the_telling_part, short_names_fit_and_stay_distinct, perf_map_lines,
          a_perf_map_is_read_across_buffers_and_long_lines, ranges_agree_with_a_plain_search)
