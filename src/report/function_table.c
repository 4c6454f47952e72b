#include "report/function_table.h"

#include <math.h>

#include "report/callers.h"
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

static void add_function_column(struct table *table, struct basis basis)
{
    static const char *const weights[MEASURE_COUNT] = {[MEASURE_WALL] = "by wall time",
                                                       [MEASURE_ALLOC] = "by bytes allocated",
                                                       [MEASURE_LIVE] = "by bytes still live"};
    const char *weight = weights[basis.measure];
    AUTO_FREE char *heading = NULL;
    if (basis_is_thin(basis))
        heading = mem_printf("FUNCTION (%sonly %s)", basis.measure == MEASURE_WALL ? "wall, " : "",
                             basis_text(basis).text);
    else if (weight)
        heading = mem_printf("FUNCTION (%s)", weight);
    table_add_column(table, heading ?: "FUNCTION", COLUMN_NAME);
}

/** That main() calls everything, or that no caller is known, is not worth a column. */
static bool has_telling_callers(const callers_list *list)
{
    VEC_FOREACH (callers, list) {
        if (callers->texts.count && strcmp(callers->texts.items[0], "main") != 0 &&
            strcmp(callers->texts.items[0], "[truncated]") != 0)
            return true;
    }
    return false;
}

static void add_callers(struct table *table, const struct callers *callers)
{
    table_add(table, callers->texts.count ? callers->texts.items[0] : "");
    for (size_t i = 1; i < callers->texts.count; i++)
        table_extend(table, callers->texts.items[i]);
}

void function_table_list(struct table *table, const struct labels *labels, enum measure measure,
                         size_t rows)
{
    AUTO_VEC function_totals functions = {0};
    functions_total(labels, measure, &functions);
    double total = measure_total(measure, labels->profile);

    size_t shown = 0;
    bool with_kernel = false;
    for (; shown < MIN(functions.count, rows) && functions.items[shown].self > 0; shown++)
        with_kernel |= has_notable_kernel_time(labels, &functions.items[shown], total);
    struct basis basis = basis_of(labels->profile, measure, NULL);
    AUTO(callers_free) callers_list callers = {0};
    callers_find(&callers, labels, &functions, shown, basis);
    bool with_callers = has_telling_callers(&callers);

    table_add_column(table, "SELF", COLUMN_NUMBER);
    table_add_column(table, "TOTAL", COLUMN_NUMBER);
    add_function_column(table, basis);
    table_add_column(table, "WHERE", COLUMN_DETAIL);
    if (with_kernel)
        table_add_column(table, "IN KERNEL", COLUMN_NUMBER);
    if (with_callers)
        table_add_column(table, "CALLED FROM", COLUMN_EXTRA);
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
        if (with_callers)
            add_callers(table, &callers.items[i]);
    }
}
