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
    AUTO_FREE char *text = mem_printf(
        "%s: %s%s%s", comparison->diff->names[i], measure_text(side->measure, side->total).text,
        profile->duration_ns > 0 ? " in " : "",
        profile->duration_ns > 0 ? text_duration(profile->duration_ns).text : "");
    terminal_paragraph(out, options, TERMINAL_BOLD, i == DIFF_BEFORE ? "before  " : "after   ",
                       text);
}

static void add_points(struct table *table, double change)
{
    table_addf(table, fabs(change) < LEAST_CHANGE ? "0" : "%+.1f", 100 * change);
}

void diff_write_text(FILE *out, const struct comparison *comparison,
                     const struct report_options *options)
{
    AUTO_TABLE struct table table = {0};
    static const char *const headings[] = {"SELF", "BEFORE", "AFTER", "TOTAL", "BEFORE", "AFTER"};
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(&table, headings[i], COLUMN_NUMBER);
    table_add_column(&table, "FUNCTION", COLUMN_TEXT);
    VEC_FOREACH (change, &comparison->changes) {
        if (table_row_count(&table) == TEXT_ROWS ||
            MAX(fabs(share_growth(change->self)), fabs(share_growth(change->total))) < LEAST_CHANGE)
            continue;
        const double *shares[] = {change->self, change->total};
        for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
            add_points(&table, share_growth(shares[i]));
            table_addf(&table, "%.1f%%", 100 * shares[i][DIFF_BEFORE]);
            table_addf(&table, "%.1f%%", 100 * shares[i][DIFF_AFTER]);
        }
        table_add(&table, change->function);
    }

    for (int i = 0; i < DIFF_SIDES; i++)
        print_side(out, comparison, i, options);
    const char *measure = measure_name(comparison->sides[DIFF_AFTER].measure);
    if (!table_row_count(&table)) {
        fprintf(out, "\nno function's share of %s changed\n", measure);
        return;
    }
    fputc('\n', out);
    table_print(out, &table, TEXT_ROWS, options);
    fprintf(out, "\nSELF and TOTAL: the change in the share of %s, in percentage points\n",
            measure);
}
