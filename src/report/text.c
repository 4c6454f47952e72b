/* The summary on one screen. */
#include "report/functions.h"
#include "report/summary.h"
#include "report/writers.h"

#define SCREEN_ROWS 32
#define MIN_FUNCTION_ROWS 5
#define MAX_FUNCTION_ROWS 10
#define MAX_DEADLOCKS 3
#define MAX_NOTES 5

/** Print @text behind @lead. On a terminal it is broken at spaces; in a file it stays one line. */
static void print_paragraph(FILE *out, const struct report_options *options, const char *style,
                            const char *lead, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    terminal_print(out, options->color, style, lead);
    int indent = *lead ? (int)strlen(lead) : 2, column = (int)strlen(lead);
    bool first = true;
    for (char *rest = printable, *word; (word = strsep(&rest, " ")); first = false) {
        int width = terminal_width(word);
        if (!first && options->columns > 0 && column + 1 + width > options->columns)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (!first)
            column += fprintf(out, " ");
        fputs(word, out);
        column += width;
    }
    fputc('\n', out);
}

static void print_findings(FILE *out, const struct report_options *options,
                           const struct findings *findings, enum finding_kind kind)
{
    static const struct {
        const char *lead, *style;
        size_t limit;
    } looks[] = {
        [FINDING_DEADLOCK] = {"DEADLOCK  ", TERMINAL_RED, MAX_DEADLOCKS},
        [FINDING_SLOWED] = {"SLOWED  ", TERMINAL_YELLOW, MAX_NOTES},
        [FINDING_WARNING] = {"note: ", TERMINAL_YELLOW, MAX_NOTES},
    };
    size_t count = 0;
    VEC_FOREACH (finding, &findings->all) {
        if (finding->kind == kind && count++ < looks[kind].limit)
            print_paragraph(out, options, looks[kind].style, looks[kind].lead, finding->text);
    }
    if (count > looks[kind].limit) {
        terminal_print(out, options->color, looks[kind].style, looks[kind].lead);
        fprintf(out, "and %zu more, which the JSON and HTML reports list\n",
                count - looks[kind].limit);
    }
}

static void print_table(FILE *out, const struct table *table, const struct report_options *options)
{
    if (table_row_count(table)) {
        fputc('\n', out);
        table_print(out, table, SIZE_MAX, options);
    }
}

static void print_functions(FILE *out, const struct labels *labels, enum measure measure,
                            size_t rows, const struct report_options *options)
{
    static const char *const headings[] = {"FUNCTION", "FUNCTION (by wall time)",
                                           "FUNCTION (by bytes allocated)", "FUNCTION"};
    AUTO_VEC function_totals functions = {0};
    functions_total(labels, measure, &functions);
    double total = measure_total(measure, labels->profile);

    AUTO_TABLE struct table table = {0};
    table_add_column(&table, "SELF", COLUMN_NUMBER);
    table_add_column(&table, "TOTAL", COLUMN_NUMBER);
    table_add_column(&table, headings[measure], COLUMN_TEXT);
    table_add_column(&table, "", COLUMN_DETAIL);
    for (size_t i = 0; i < MIN(functions.count, rows) && functions.items[i].self > 0; i++) {
        const struct function_total *function = &functions.items[i];
        AUTO_FREE char *place = function_place(labels, function);
        table_add(&table, percent_text(function->self, total).text);
        table_add(&table, percent_text(function->total, total).text);
        table_add(&table, labels_text(labels, function->label));
        table_add(&table, place);
    }
    print_table(out, &table, options);
}

/** Functions get the rows that the rest of @summary leaves. */
static size_t count_function_rows(const struct summary *summary)
{
    const size_t headings_and_gaps = 11;
    size_t used = headings_and_gaps + table_row_count(&summary->processes) +
                  table_row_count(&summary->threads) + summary->findings.all.count;
    size_t left = used < SCREEN_ROWS ? SCREEN_ROWS - used : 0;
    return MAX(MIN(left, MAX_FUNCTION_ROWS), MIN_FUNCTION_ROWS);
}

struct error *report_write_text(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    enum measure measure = measure_choose(profile, options->weight);
    AUTO_SUMMARY struct summary summary;
    summary_build(&summary, labels, measure);

    if (options->title)
        print_paragraph(out, options, NULL, "", options->title);
    terminal_print(out, options->color, TERMINAL_BOLD, summary.subject);
    fprintf(out, "  %s\n", summary.figures);
    if (summary.allocation)
        print_paragraph(out, options, NULL, "", summary.allocation);
    if (summary.findings.all.count && summary.findings.all.items[0].kind != FINDING_WARNING)
        fputc('\n', out);
    print_findings(out, options, &summary.findings, FINDING_DEADLOCK);
    print_findings(out, options, &summary.findings, FINDING_SLOWED);

    print_table(out, &summary.processes, options);
    print_table(out, &summary.threads, options);
    print_functions(out, labels, measure, count_function_rows(&summary), options);
    fputc('\n', out);
    if (summary.no_functions)
        print_paragraph(out, options, NULL, "", summary.no_functions);
    print_paragraph(out, options, NULL, "", summary.quality);
    print_findings(out, options, &summary.findings, FINDING_WARNING);
    return NULL;
}
