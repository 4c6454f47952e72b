#include "report/function_table.h"

#include <math.h>

#include "report/functions.h"
#include "report/system_time.h"

#define NOTABLE_KERNEL_TIME 0.02 /* a function's, as a share of all CPU time */

/** That a function of the kernel runs there is no news. */
static bool has_notable_kernel_time(const struct labels *labels,
                                    const struct function_total *function, double total)
{
    return labels->all.items[function->label].language != LANGUAGE_KERNEL &&
           function_kernel_share(function) >= SYSTEM_TIME_NOTABLE_SHARE &&
           function->system_ns >= total * NOTABLE_KERNEL_TIME;
}

void function_table_list(struct table *table, const struct labels *labels, enum measure measure,
                         size_t rows)
{
    static const char *const headings[] = {"FUNCTION", "FUNCTION (by wall time)",
                                           "FUNCTION (by bytes allocated)",
                                           "FUNCTION (by bytes still live)", "FUNCTION"};
    AUTO_VEC function_totals functions = {0};
    functions_total(labels, measure, &functions);
    double total = measure_total(measure, labels->profile);

    size_t shown = 0;
    bool with_kernel = false;
    for (; shown < MIN(functions.count, rows) && functions.items[shown].self > 0; shown++)
        with_kernel |= has_notable_kernel_time(labels, &functions.items[shown], total);

    table_add_column(table, "SELF", COLUMN_NUMBER);
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    table_add_column(table, headings[measure], COLUMN_TEXT);
    table_add_column(table, "WHERE", COLUMN_DETAIL);
    if (with_kernel)
        table_add_column(table, "IN KERNEL", COLUMN_NUMBER);
    for (size_t i = 0; i < shown; i++) {
        const struct function_total *function = &functions.items[i];
        AUTO_FREE char *place = function_place(labels, function);
        table_add(table, percent_text(function->self, total).text);
        table_add(table, percent_text(function->total, total).text);
        table_add(table, labels_text(labels, function->label));
        table_add(table, place);
        double share = function_kernel_share(function);
        if (with_kernel)
            table_add(table, isnan(share) ? "-" : percent_text(share, 1).text);
    }
}
