#include "report/text/diff.h"

#include <math.h>

#include "report/text/terminal.h"

#define TEXT_ROWS 20
#define LEAST_CHANGE 0.0005 /* what still shows as a tenth of a point */

static void print_side(FILE *out, const struct comparison *comparison, int i,
                       const struct report_options *options)
{
    const struct side *side = &comparison->sides[i];
    const struct profile *profile = side->labels->profile;
    bool has_count = side->measure != MEASURE_SAMPLES && side->basis.samples > 0;
    AUTO_FREE char *total =
        measure_text_with(measure_foreign_unit(profile), side->measure, side->total);
    AUTO_FREE char *text =
        mem_printf("%s: %s%s%s%s%s", comparison->diff->names[i],
                   side->total > 0 ? total : "nothing", profile->duration_ns > 0 ? " in " : "",
                   profile->duration_ns > 0 ? text_duration(profile->duration_ns).text : "",
                   has_count ? ", from " : "", has_count ? basis_text(side->basis).text : "");
    terminal_paragraph(out, options, TERMINAL_BOLD, i == DIFF_BEFORE ? "before  " : "after   ",
                       text);
}

static void add_points(struct table *table, double change)
{
    table_addf(table, fabs(change) < LEAST_CHANGE ? "0" : "%+.1f", 100 * change);
}

static void list_changes(struct table *table, const struct comparison *comparison, size_t rows)
{
    static const char *const headings[] = {"SELF", "BEFORE", "AFTER", "TOTAL", "BEFORE", "AFTER"};
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(table, headings[i], COLUMN_NUMBER);
    table_add_column(table, "FUNCTION", COLUMN_NAME);
    VEC_FOREACH (change, &comparison->changes) {
        if (table_row_count(table) == rows ||
            MAX(fabs(share_growth(change->self)), fabs(share_growth(change->total))) < LEAST_CHANGE)
            continue;
        const double *shares[] = {change->self, change->total};
        for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
            add_points(table, share_growth(shares[i]));
            for (int side = 0; side < DIFF_SIDES; side++)
                table_addf(table, comparison->sides[side].total > 0 ? "%.1f%%" : "-",
                           100 * shares[i][side]);
        }
        table_add(table, change->function);
    }
}

void diff_write_text(FILE *out, const struct comparison *comparison,
                     const struct report_options *options)
{
    AUTO_TABLE struct table table = {0};
    list_changes(&table, comparison, options->top > 0 ? (size_t)options->top : TEXT_ROWS);
    for (int i = 0; i < DIFF_SIDES; i++)
        print_side(out, comparison, i, options);
    VEC_FOREACH (notice, &comparison->notices.all)
        terminal_paragraph(out, options, TERMINAL_YELLOW, "note: ", notice->text);
    const struct side *after = &comparison->sides[DIFF_AFTER];
    AUTO_FREE char *measure =
        text_printable(measure_name_in(after->labels->profile, after->measure));
    if (!table_row_count(&table)) {
        fprintf(out, "\nno function's share of %s changed\n", measure);
        return;
    }
    fputc('\n', out);
    table_print(out, &table, SIZE_MAX, options);
    fprintf(out, "\nSELF and TOTAL: the change in the share of %s, in percentage points\n",
            measure);
}
