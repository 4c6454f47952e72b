/* Folded stacks: "outer;inner COUNT", one stack a line. */
#include "store/folded_write.h"

#include <math.h>

#include "report/bulk.h"
#include "report/emptiness.h"
#include "store/folded_read.h"
#include "store/perf_samples.h"
#include "util/clock.h"
#include "util/text_stream.h"

#define TELLING_FRAMES 100

/** A reader skips what starts a line like this: a comment, white space, a byte order mark. */
static bool is_skipped_at_start(const char *name)
{
    return *name == '#' || *name == ' ' || text_starts_with(name, "\xef\xbb\xbf");
}

static void write_name(FILE *out, const char *name, bool starts_line, bool ends_line)
{
    const char *end = name + strlen(name);
    if (starts_line && is_skipped_at_start(name)) {
        do
            fprintf(out, "\\x%02x", (unsigned char)*name++);
        while ((*name & 0xc0) == 0x80);
    }
    bool ends_in_space = ends_line && end > name && end[-1] == ' ';
    for (end -= ends_in_space; name < end;) {
        const char *stop = memchr(name, ';', end - name) ?: end;
        fwrite(name, 1, stop - name, out);
        if (stop < end)
            fputc(':', out);
        name = stop + 1;
    }
    if (ends_in_space)
        fputs("\\x20", out);
}

static bool all_end_in_counts(const struct paths *paths, const struct labels *labels)
{
    VEC_FOREACH (path, &paths->all) {
        const char *name = labels_marked_text(labels, paths_steps(paths, path)[path->length - 1]);
        /* Behind its callers, even a name that starts with the space has something before that. */
        AUTO_FREE char *tail = mem_printf("%s%s", path->length > 1 ? ";" : "", name);
        if (!folded_ends_in_count((struct slice){tail, tail + strlen(tail)}))
            return false;
    }
    return true;
}

/** In plain decimals, since other readers of the format take no exponent. */
static void write_count(FILE *out, double count)
{
    const int significant_digits = 15;
    int decimals = count == floor(count) ? 0 : significant_digits - 1 - (int)floor(log10(count));
    AUTO_FREE char *text = mem_printf("%.*f", MAX(decimals, 0), count);
    int length = (int)strlen(text);
    while (decimals > 0 && text[length - 1] == '0')
        length--;
    fprintf(out, "%.*s\n", length - (text[length - 1] == '.'), text);
}

static void write_path(FILE *out, const struct labels *labels, const uint32_t *steps, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (i)
            fputc(';', out);
        write_name(out, labels_marked_text(labels, steps[i]), i == 0, i + 1 == length);
    }
}

/** The start of a line decides that. */
static bool looks_like_perf(const struct paths *paths, const struct labels *labels)
{
    const struct path *first = paths->all.items;
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    write_path(out, labels, paths_steps(paths, first), MIN(first->length, TELLING_FRAMES));
    fputs(" 1\n", out);
    AUTO_FREE char *line = text_stream_close(&stream);
    return perf_samples_recognize((struct slice){line, line + strlen(line)});
}

struct error *report_write_folded(FILE *out, const struct profile *profile,
                                  const struct report_options *options)
{
    enum measure measure = measure_choose(profile, options->weight);
    TRY(emptiness_check(measure, profile));
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    AUTO_PATHS struct paths paths = {0};
    paths_collect(&paths, labels, measure, false);
    TRY(bulk_check_paths(&paths, labels));
    VEC_FOREACH (path, &paths.all)
        TRY(read_check_limit(path->length, READ_MAX_DEPTH, "frames in one stack"));

    if (looks_like_perf(&paths, labels))
        fputs(FOLDED_HEADING "\n", out);
    const char *gap = all_end_in_counts(&paths, labels) ? FOLDED_WIDE_GAP : " ";
    bool is_time = measure == MEASURE_CPU || measure == MEASURE_WALL;
    VEC_FOREACH (path, &paths.all) {
        write_path(out, labels, paths_steps(&paths, path), path->length);
        fputs(gap, out);
        write_count(out, is_time ? MAX(round(path->weight / NS_PER_US), 1) : path->weight);
    }
    return NULL;
}
