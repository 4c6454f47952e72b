#include "report/text/summary.h"

#include <ctype.h>

#include "report/function_table.h"
#include "report/leak_sites.h"
#include "report/summary.h"
#include "report/text/dump.h"
#include "report/text/terminal.h"

#define SCREEN_ROWS 32
#define MIN_FUNCTION_ROWS 5
#define MIN_FUNCTION_ROWS_BELOW_WAITS 3
#define MAX_FUNCTION_ROWS 10
#define MAX_SITE_ROWS 16
#define MAX_DEADLOCKS 3
#define MAX_EXITS 2
#define MAX_NOTES 5

static void print_notices(FILE *out, const struct report_options *options,
                          const struct notices *notices, enum notice_kind kind)
{
    size_t limit = kind == NOTICE_DEADLOCK ? MAX_DEADLOCKS
                   : kind == NOTICE_EXIT   ? MAX_EXITS
                                           : MAX_NOTES;
    size_t count = 0;
    const char *style = kind <= NOTICE_EXIT ? TERMINAL_RED : TERMINAL_YELLOW;
    char lead[16] = "note: ";
    VEC_FOREACH (notice, &notices->all) {
        if (notice->kind != kind || count++ >= limit)
            continue;
        if (kind != NOTICE_WARNING) {
            snprintf(lead, sizeof(lead), "%s  ", notice_lead(notice));
            for (char *letter = lead; *letter; letter++)
                *letter = (char)toupper(*letter);
        }
        terminal_paragraph(out, options, style, lead, notice->text);
    }
    if (count > limit) {
        terminal_print(out, options->color, style, lead);
        fprintf(out, "and %zu more, which the JSON and HTML reports list\n", count - limit);
    }
}

static void print_table(FILE *out, const struct table *table, const struct report_options *options)
{
    if (table_row_count(table)) {
        fputc('\n', out);
        table_print(out, table, SIZE_MAX, options);
    }
}

/** Functions get the rows that the rest of @summary leaves. */
static size_t count_function_rows(const struct summary *summary, size_t most)
{
    const size_t headings_and_gaps = 11;
    size_t used = headings_and_gaps + table_row_count(&summary->processes) +
                  table_row_count(&summary->threads) + summary->notices.all.count +
                  (summary->probes != NULL);
    size_t waits = table_row_count(&summary->waits);
    used += waits ? waits + 2 : 0;
    size_t left = used < SCREEN_ROWS ? SCREEN_ROWS - used : 0;
    return MAX(MIN(left, most), waits ? MIN_FUNCTION_ROWS_BELOW_WAITS : MIN_FUNCTION_ROWS);
}

struct error *report_write_text(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    enum measure measure = measure_choose(profile, options->weight);
    AUTO_SUMMARY struct summary summary;
    summary_build(&summary, labels, measure);

    if (options->title)
        terminal_paragraph(out, options, NULL, "", options->title);
    terminal_print(out, options->color, TERMINAL_BOLD, summary.subject);
    fprintf(out, "  %s\n", summary.figures);
    if (summary.allocation)
        terminal_paragraph(out, options, NULL, "", summary.allocation);
    if (summary.notices.all.count && summary.notices.all.items[0].kind != NOTICE_WARNING)
        fputc('\n', out);
    for (enum notice_kind kind = 0; kind < NOTICE_WARNING; kind++)
        print_notices(out, options, &summary.notices, kind);

    /* Where all waits are idle ones, the threads' places say more. */
    bool waits_lead = summary.waits.cells.count && !summary.waits.cells.items->dim;
    if (waits_lead)
        print_table(out, &summary.waits, options);
    print_table(out, &summary.processes, options);
    print_table(out, &summary.threads, options);
    if (!waits_lead)
        print_table(out, &summary.waits, options);
    AUTO_TABLE struct table functions = {0};
    size_t most = measure == MEASURE_LIVE ? MAX_SITE_ROWS : MAX_FUNCTION_ROWS;
    size_t rows = options->top > 0 ? (size_t)options->top : count_function_rows(&summary, most);
    if (measure == MEASURE_LIVE)
        leak_sites_list(&functions, labels, rows, terminal_columns(options));
    else
        function_table_list(&functions, labels, measure, rows);
    print_table(out, &functions, options);
    fputc('\n', out);
    if (summary.no_functions)
        terminal_paragraph(out, options, NULL, "", summary.no_functions);
    terminal_paragraph(out, options, NULL, "", summary.quality);
    if (summary.probes)
        terminal_paragraph(out, options, NULL, "", summary.probes);
    print_notices(out, options, &summary.notices, NOTICE_WARNING);
    if (!profile->trigger.condition || options->is_brief)
        return NULL;
    fputs("\nAt the trigger: ", out);
    return report_write_dump(out, profile, options);
}
