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
        {"parse.__part.12", "parse"},
        {"parse.lto_priv.0.cold.3", "parse"},
        {"main.eh", "main"},
        {"main.cleanup", "main.cleanup"},
        {"main.init.0", "main.init.0"},
        {"solve._omp_fn.0", "solve._omp_fn.0"},
        {"_ZL5parsei.__uniq.2718.__part.1", "parse(int)"},
        {"_ZL5parsei.1432.warm", "parse(int)"},
        {"_Z5parsei.avx2", "parse(int) [clone .avx2]"},
        {"_Z3jobi.resume", "job(int)"},
        {"_Z3jobi.cleanup.cold", "job(int)"},
        {"_Z3jobPZ3jobiE13_Z3jobi.Frame.actor", "job(int)"},
        {"_Z3jobPZ3jobiE13_Z3jobi.Frame.destroy.part.0", "job(int)"},
        {"_Z3jobPZ3jobE9job.Frame.actor", "job"},
        {"__main_block_invoke", "main::{block#1}"},
        {"___Z5parsei_block_invoke_2.7", "parse(int)::{block#2}"},
        {"__run_block_invoked", "__run_block_invoked"},
        {"_ZN4name13gr$uf6$$udf$e17h0123456789abcdefE", "name::größe"},
        {"_ZN27_$LT$$u7bb1$..a$C$$RF$b$GT$1f17h0123456789abcdefE", "<箱::a,&b>::f"},
        {"_ZN19a$u1b$$ud800$$u202e17h0123456789abcdefE", "a$u1b$$ud800$$u202e"},
        {"_RNvCs1234_4nameu9gre_6ka8i", "name::größe"},
        {"_Z4emitIiEvT_PDTclfL0p_Q", "emit<int>(..)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *name = demangle(cases[i][0]);
        ck_assert_str_eq(name, cases[i][1]);
    }
}
END_TEST

/** @start, @count times @piece, and @end. */
static char *repeated(const char *start, const char *piece, size_t count, const char *end)
{
    struct text_stream name;
    text_stream_open(&name);
    fputs(start, name.out);
    while (count--)
        fputs(piece, name.out);
    fputs(end, name.out);
    return text_stream_close(&name);
}

START_TEST(long_names_are_demangled)
{
    static const char *const cases[][2] = {{"1fEi", "f(int)"}, {"1f17h0123456789abcdefE", "f"}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *part = repeated("100", "a", 100, ""), *shown = repeated("", "a", 100, "::");
        AUTO_FREE char *name = repeated("_ZN", part, 500, cases[i][0]);
        AUTO_FREE char *expected = repeated("", shown, 500, cases[i][1]), *found = demangle(name);
        ck_assert(strcmp(found, expected) == 0);
    }
}
END_TEST

/** Appends types of which each is a pair of the one before, whose number is @first. */
static void add_doubling_types(char *name, int first)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    for (int i = first; i < 35; i++)
        sprintf(name + strlen(name), first ? "S0_IS%c_S%c_E" : "S_IS%c_S%c_E", digits[i],
                digits[i]);
}

START_TEST(parameters_that_would_expand_without_end_are_left_out)
{
    char name[1000] = "_Z1f1PIiiE";
    add_doubling_types(name, 0);
    AUTO_FREE char *result = demangle(name);
    ck_assert_str_eq(result, "f(..)");
}
END_TEST

START_TEST(names_that_take_for_ever_in_silence_are_given_up)
{
    /* The types are in the result, which is not printed, and the last is searched for a pack. */
    char cxx[1000] = "_Z1fIiEFv1PIiiE";
    add_doubling_types(cxx, 1);
    sprintf(cxx + strlen(cxx), "EDpSZ_");
    /* 62^10 lifetimes, in a path that is not printed. */
    const char *rust = "_RNvMIC1aFGzzzzzzzzzz_EuEu1f";

    unsigned timeouts = 0;
    AUTO_FREE char *first = demangle_one_of_many(cxx, &timeouts);
    AUTO_FREE char *second = demangle_one_of_many(rust, &timeouts);
    ck_assert_str_eq(first, "f<int>(..)");
    ck_assert_str_eq(second, rust);
    ck_assert_uint_eq(timeouts, 2);
    AUTO_FREE char *long_cxx = repeated(cxx, "i", 2000, "");
    free(demangle_one_of_many(long_cxx, &timeouts));
    ck_assert_uint_eq(timeouts, 3);
    for (int i = 0; i < 100; i++)
        free(demangle_one_of_many(rust, &timeouts));
    ck_assert_uint_eq(timeouts, 3);
}
END_TEST

START_TEST(deep_names_do_not_overflow_the_stack)
{
    static const char *const cases[][3] = {
        {"_Z1f", "P", "i"},   {"_Z1f", "F", "i"},           {"_Z1f", "1aI", "i"},
        {"_Z1fI", "J", "i"},  {"_Z1fIX", "ng", "Li1E"},     {"_Z", "Z", "1f"},
        {"_Z", "Th0_", "1f"}, {"_Z1fIiEv", "RT_1aIiE", ""}, {"_Z1f", "K", "i"},
        {"_Z1f", "A_", "i"},  {"_Z1f", "M", "i"},           {"_ZN", "cvT_I", "i"},
        {"_R", "I", "C1a"},   {"_RIC1a", "R", "uE"},        {"_RIC1a", "T", "uE"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        for (size_t size = 1000; size < 300000; size *= 4) {
            AUTO_FREE char *name =
                repeated(cases[i][0], cases[i][1], size / strlen(cases[i][1]), cases[i][2]);
            AUTO_FREE char *result = demangle(name);
            ck_assert(*result);
        }
    }
}
END_TEST

START_TEST(suffixes_in_any_order_leave_the_function)
{
    static const char *const suffixes[] = {".cold",   ".cold.2",   ".isra.0",    ".llvm.9F3",
                                           ".7",      ".__part.4", ".__uniq.88", ".eh",
                                           ".resume", ".actor"};
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        char name[200] = "_ZN4shop5serveEi";
        for (uint64_t count = random_below(&seed, 6); count; count--)
            sprintf(name + strlen(name), "%s", suffixes[random_below(&seed, ARRAY_SIZE(suffixes))]);
        AUTO_FREE char *result = demangle(name);
        ck_assert_str_eq(result, "shop::serve(int)");
    }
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

UNIT_MAIN("names", names_read_as_in_the_source, long_names_are_demangled,
          parameters_that_would_expand_without_end_are_left_out,
          names_that_take_for_ever_in_silence_are_given_up, deep_names_do_not_overflow_the_stack,
          suffixes_in_any_order_leave_the_function, a_short_name_keeps_the_telling_part,
          short_names_fit_and_stay_distinct, perf_map_lines,
          a_perf_map_is_read_across_buffers_and_long_lines, ranges_agree_with_a_plain_search)
