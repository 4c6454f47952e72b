#include "cli/heap_text.h"

#include "cli/heap_tables.h"
#include "profile/unknown.h"
#include "report/text/terminal.h"
#include "report/title.h"
#include "util/text_stream.h"

#define SCREEN_ROWS 32
#define SENTENCE_ROWS 7 /* the first lines and the next step, some of which may be broken */
#define MAX_PROCESS_ROWS 6
#define MIN_ROWS 2
#define MAX_ROWS 10
#define MAX_LEFT_OUT 2

typedef void table_filler(struct table *table, const struct heap_subject *subject,
                          struct heap_table_limit limit);

static table_filler *const fillers[] = {heap_table_arenas, heap_table_sizes, heap_table_types,
                                        heap_table_regions};

/** The lines that the tables of @subject take with up to @rows rows each. */
static size_t count_lines(const struct heap_subject *subject, size_t rows)
{
    size_t lines = 0;
    for (size_t i = 0; i < ARRAY_SIZE(fillers); i++) {
        AUTO_TABLE struct table table = {0};
        fillers[i](&table, subject, (struct heap_table_limit){rows, false});
        lines += table_row_count(&table) ? table_row_count(&table) + 2 : 0;
    }
    return lines;
}

static struct heap_table_limit choose_limit(const struct heap_subject *subject, size_t used_lines,
                                            const struct report_options *options)
{
    if (options->top)
        return (struct heap_table_limit){options->top, true};
    size_t rows = MAX_ROWS;
    while (rows > MIN_ROWS && used_lines + count_lines(subject, rows) > SCREEN_ROWS)
        rows--;
    return (struct heap_table_limit){rows, false};
}

static void print_tables(FILE *out, const struct heap_subject *subject, size_t used_lines,
                         const struct report_options *options)
{
    struct heap_table_limit limit = choose_limit(subject, used_lines, options);
    for (size_t i = 0; i < ARRAY_SIZE(fillers); i++) {
        AUTO_TABLE struct table table = {0};
        fillers[i](&table, subject, limit);
        if (table_row_count(&table)) {
            fputc('\n', out);
            table_print(out, &table, SIZE_MAX, options);
        }
    }
}

static void print_heading(FILE *out, const struct heap_subject *subject,
                          const struct report_options *options)
{
    const struct heap_survey *survey = &subject->survey;
    const char *allocator = heap_survey_allocator(survey);
    AUTO_FREE char *name = title_shorten(survey->name, survey->command_line);
    terminal_print(out, options->color, TERMINAL_BOLD, name);
    fprintf(out, " (pid %d)  ", subject->process.pid);
    if (profile_known(subject->growth.duration_ns))
        fprintf(out, "%s, ", text_duration(subject->growth.duration_ns).text);
    fprintf(out, "%s thread%s", text_count((int64_t)survey->threads.count).text,
            text_plural((int64_t)survey->threads.count));
    if (allocator)
        fprintf(out, ", allocator: %s", allocator);
    fputc('\n', out);
}

static void print_amount(FILE *out, int64_t bytes, int64_t growth_bytes)
{
    fputs(text_bytes((double)bytes).text, out);
    if (profile_known(growth_bytes) && growth_bytes)
        fprintf(out, " (%s)", heap_wording_change(growth_bytes).text);
}

static void print_rss(FILE *out, const struct heap_subject *subject,
                      const struct report_options *options)
{
    const struct residency *residency = &subject->survey.residency;
    const struct heap_growth *growth = &subject->growth;
    struct text_stream stream;
    FILE *line = text_stream_open(&stream);
    print_amount(line, residency->total_bytes,
                 subject->was_resurveyed ? growth->resident_bytes : PROFILE_UNKNOWN);
    const char *separator = ": ";
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        if (!residency->bytes[kind] && growth->kinds[kind] <= 0)
            continue;
        fprintf(line, "%s%s ", separator, heap_wording_kind(kind));
        print_amount(line, residency->bytes[kind], growth->kinds[kind]);
        separator = ", ";
    }
    if (residency->swapped_bytes) {
        fputs("; in swap ", line);
        print_amount(line, residency->swapped_bytes, growth->swapped_bytes);
    }
    AUTO_FREE char *text = text_stream_close(&stream);
    terminal_paragraph(out, options, NULL, "RSS ", text);
}

/** Returns the lines that it took. */
static size_t print_processes(FILE *out, const struct heap_group *group,
                              const struct report_options *options)
{
    if (group->subjects.count == 1)
        return 0;
    AUTO_TABLE struct table table = {0};
    heap_table_processes(&table, group, options->top ?: MAX_PROCESS_ROWS);
    table_print(out, &table, SIZE_MAX, options);
    size_t unlisted = group->subjects.count - table_row_count(&table);
    if (unlisted)
        fprintf(out, " and %s more; ", text_count((int64_t)unlisted).text);
    fprintf(out, "%s-f json has the details of each, and here are those of the first:\n\n",
            unlisted ? "" : " ");
    return table_row_count(&table) + 3;
}

static void print_notes(FILE *out, const sentence_list *notes, size_t most,
                        const struct report_options *options)
{
    for (size_t i = 0; i < MIN(notes->count, most); i++)
        terminal_paragraph(out, options, TERMINAL_YELLOW, "note: ", notes->items[i]);
    if (notes->count > most) {
        terminal_print(out, options->color, TERMINAL_YELLOW, "note: ");
        fprintf(out, "and %zu more, which the JSON lists\n", notes->count - most);
    }
}

void heap_write_text(FILE *out, const struct heap_report *report,
                     const struct report_options *options)
{
    const struct heap_subject *subject = report->group->subjects.items[0];
    AUTO(sentence_list_free) sentence_list warnings = heap_wording_warnings(subject);
    AUTO(sentence_list_free) sentence_list left_out = heap_wording_left_out(report->group);
    AUTO_FREE char *verdict = heap_wording_verdict(subject);
    AUTO_FREE char *next_step = heap_wording_next_step(report, subject);

    size_t lines = print_processes(out, report->group, options);
    print_heading(out, subject, options);
    terminal_paragraph(out, options, NULL, "", verdict);
    print_rss(out, subject, options);
    print_tables(out, subject, lines + SENTENCE_ROWS + warnings.count, options);
    if (warnings.count || left_out.count || next_step)
        fputc('\n', out);
    print_notes(out, &warnings, SIZE_MAX, options);
    print_notes(out, &left_out, MAX_LEFT_OUT, options);
    if (next_step)
        terminal_paragraph(out, options, TERMINAL_BOLD, "next: ", next_step);
}
