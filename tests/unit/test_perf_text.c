/* Seeded properties of the reader for `perf script`, on text that is printed as perf prints it. */
#include <inttypes.h>

#include "../fuzz/render.h"
#include "report/measure.h"
#include "store/perf_syntax.h"
#include "unit.h"
#include "util/random.h"
#include "util/text_stream.h"

#define PICK(seed, choices) (choices)[random_below(seed, ARRAY_SIZE(choices))]

static const char *const thread_names[] = {
    "dd",           "1234", "cc1",         "pool 1 12", "a/b [3] 4.5: x",
    "kworker/u8:2", "#1",   "GC Thread#0", "7/8",       "U"};
static const char *const functions[] = {"add",
                                        "operator()",
                                        "(anonymous namespace)::f(int, void (*)(int))",
                                        "JS:*hot (/x/y.js) 12",
                                        "Lshop/Ledger;::settle",
                                        "RegExp:([a-f]+0x1"};
static const char *const modules[] = {"/opt/app", "/opt/my app (v2)/lib.so", "[vdso]", "/a:b"};

static void print_heading(FILE *out, uint64_t *seed, unsigned fields, bool has_chain,
                          struct perf_heading *truth)
{
    const char *name = PICK(seed, thread_names);
    *truth =
        (struct perf_heading){{name, name + strlen(name)},
                              .pid = fields & 1 ? 77 : PROFILE_UNKNOWN,
                              .tid = (int64_t)random_below(seed, 1 << (1 + random_below(seed, 22))),
                              .time_ns = (int64_t)random_below(seed, INT64_C(1) << 40) * 1000,
                              .period = PROFILE_UNKNOWN};
    fprintf(out, "%*s ", has_chain ? 0 : 16, name);
    if (fields & 1)
        fprintf(out, "%5d/%-5d ", 77, (int)truth->tid);
    else
        fprintf(out, "%5d ", (int)truth->tid);
    if (fields & 2)
        fputs("[003] ", out);
    fprintf(out, "%5" PRId64 ".%06" PRId64 ": ", truth->time_ns / NS_PER_S,
            truth->time_ns % NS_PER_S / 1000);
    if (fields & 4) {
        truth->period = 1 + (int64_t)random_below(seed, INT64_C(1) << random_below(seed, 36));
        fprintf(out, "%10" PRId64 " ", truth->period);
    }
    if (fields & 8)
        fputs("cycles:P: ", out);
}

static void assert_slice(struct slice slice, const char *text, const char *line)
{
    ck_assert_msg(slice_is(slice, text), "\"%.*s\" for \"%s\" in \"%s\"", SLICE_QUOTED(slice), text,
                  line);
}

START_TEST(each_field_of_a_line_is_found)
{
    for (uint64_t round = 0, seed = 1; round < 20000; round++) {
        unsigned fields = round % 16;
        bool has_chain = round & 16;
        const char *function = PICK(&seed, functions), *module = PICK(&seed, modules);
        struct perf_heading truth;
        struct text_stream stream;
        FILE *out = text_stream_open(&stream);
        print_heading(out, &seed, fields, has_chain, &truth);
        if (!has_chain)
            fprintf(out, " %16" PRIx64 " %s+0x1f (%s)", random_next(&seed) >> round % 60, function,
                    module);
        AUTO_FREE char *line = text_stream_close(&stream);
        struct slice whole = {line, line + strlen(line)};
        whole.end = slice_trim(whole).end;

        struct perf_heading found = perf_heading_parse(whole);
        assert_slice(found.name, truth.name.start, line);
        assert_slice(found.event, fields & 8 ? "cycles:P" : "", line);
        ck_assert_msg(found.pid == truth.pid && found.tid == truth.tid &&
                          found.time_ns == truth.time_ns && found.period == truth.period,
                      "%s", line);
        struct perf_frame frame;
        ck_assert_msg(perf_frame_parse(found.frame, &frame) == !has_chain, "%s", line);
        if (!has_chain) {
            assert_slice(frame.function, function, line);
            assert_slice(frame.module, module, line);
        }
    }
}
END_TEST

/** The caller frees it. */
static char *random_text(uint64_t *seed, double *total_ret)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    unsigned fields = random_below(seed, 16);
    bool has_chains = random_below(seed, 2);
    *total_ret = 0;
    for (int sample = 0; sample < 8; sample++) {
        struct perf_heading truth;
        print_heading(out, seed, fields, has_chains, &truth);
        *total_ret += (double)MAX(truth.period, 1);
        for (size_t depth = has_chains ? random_below(seed, 5) : 1; depth--;)
            fprintf(out, "%s%16x %s (%s)", has_chains ? "\n\t" : " ", (int)random_below(seed, 3),
                    PICK(seed, functions), random_below(seed, 4) ? PICK(seed, modules) : "inlined");
        fputs(has_chains ? "\n\n" : "\n", out);
    }
    return text_stream_close(&stream);
}

START_TEST(no_weight_is_lost)
{
    for (uint64_t round = 0, seed = 2; round < 2000; round++) {
        double total;
        AUTO_FREE char *text = random_text(&seed, &total);
        struct loaded_profile loaded;
        struct error *error = profile_read(text, strlen(text), &loaded);
        ck_assert_msg(!error, "%s in\n%s", error ? error->message : "", text);
        ck_assert_msg(measure_total(MEASURE_SAMPLES, loaded.profile) == total, "%s", text);
        profile_free(loaded.profile);
    }
}
END_TEST

START_TEST(a_damaged_text_is_refused_or_can_be_reported)
{
    int accepted = 0, refused = 0;
    for (uint64_t round = 0, seed = 3; round < 600; round++) {
        double total;
        AUTO_FREE char *text = random_text(&seed, &total);
        size_t size = strlen(text);
        for (int i = 0; i < 4; i++)
            text[random_below(&seed, size)] = PICK(&seed, "\n\t ():/[.9x\xff");
        struct loaded_profile loaded;
        AUTO_ERROR struct error *error =
            profile_read(text, round % 4 ? size : random_below(&seed, size), &loaded);
        refused += error != NULL;
        accepted += error == NULL;
        if (!error) {
            render_every_way(loaded.profile);
            profile_free(loaded.profile);
        }
    }
    ck_assert_int_gt(accepted, 50);
    ck_assert_int_gt(refused, 50);
}
END_TEST

UNIT_MAIN("perf text", each_field_of_a_line_is_found, no_weight_is_lost,
          a_damaged_text_is_refused_or_can_be_reported)
