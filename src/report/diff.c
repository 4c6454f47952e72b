#include "report/diff.h"

#include <math.h>

#include "report/functions.h"
#include "report/json.h"
#include "report/summary.h"
#include "report/svg.h"

#define TEXT_ROWS 20
#define LEAST_CHANGE 0.0005 /* what still shows as a tenth of a point */

struct side {
    struct labels *labels;
    enum measure measure;
    double total;
};

/** A function's shares of each side. */
struct change {
    const char *function;
    double self[DIFF_SIDES], total[DIFF_SIDES];
};

struct comparison {
    const struct diff *diff;
    struct side sides[DIFF_SIDES];
    VEC(struct change) changes; /* the largest first */
};

static double growth(const double shares[DIFF_SIDES])
{
    return shares[DIFF_AFTER] - shares[DIFF_BEFORE];
}

/** The labels of the earlier side serve for both. */
static uint32_t common_label(const struct comparison *comparison, int side, uint32_t number)
{
    const struct label *label = &comparison->sides[side].labels->all.items[number];
    if (side == DIFF_BEFORE)
        return number;
    return labels_add(comparison->sides[DIFF_BEFORE].labels, label->text, label->kind,
                      label->module);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(fabs(growth(b->self)), fabs(growth(a->self)));
    if (!order)
        order = COMPARE(fabs(growth(b->total)), fabs(growth(a->total)));
    return order ?: strcmp(a->function, b->function);
}

static void find_changes(struct comparison *comparison)
{
    struct int_map rows = {0};
    AUTO_VEC function_totals functions = {0};
    for (int i = 0; i < DIFF_SIDES; i++) {
        const struct side *side = &comparison->sides[i];
        functions_total(side->labels, side->measure, &functions);
        VEC_RESERVE(&comparison->changes, functions.count);
        VEC_FOREACH (function, &functions) {
            uint64_t label = common_label(comparison, i, function->label);
            uint64_t row = comparison->changes.count;
            if (!int_map_get(&rows, label, &row)) {
                int_map_put(&rows, label, row);
                VEC_PUSH(&comparison->changes,
                         (struct change){.function = labels_text(side->labels, function->label)});
            }
            comparison->changes.items[row].self[i] = function->self / side->total;
            comparison->changes.items[row].total[i] = function->total / side->total;
        }
    }
    int_map_free(&rows);
    VEC_SORT(&comparison->changes, compare_changes);
}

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

static void write_text(FILE *out, const struct comparison *comparison,
                       const struct report_options *options)
{
    AUTO_TABLE struct table table = {0};
    static const char *const headings[] = {"SELF", "BEFORE", "AFTER", "TOTAL", "BEFORE", "AFTER"};
    for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
        table_add_column(&table, headings[i], COLUMN_NUMBER);
    table_add_column(&table, "FUNCTION", COLUMN_TEXT);
    VEC_FOREACH (change, &comparison->changes) {
        if (table_row_count(&table) == TEXT_ROWS ||
            MAX(fabs(growth(change->self)), fabs(growth(change->total))) < LEAST_CHANGE)
            continue;
        const double *shares[] = {change->self, change->total};
        for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
            add_points(&table, growth(shares[i]));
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

static json_t *side_json(const struct comparison *comparison, int i)
{
    const struct side *side = &comparison->sides[i];
    return json_pack("{so so ss so}", "file", json_text(comparison->diff->names[i]), "duration_ns",
                     json_known(side->labels->profile->duration_ns), "unit",
                     measure_unit(side->measure), "total", json_amount(side->total));
}

static json_t *shares_json(const double shares[DIFF_SIDES])
{
    json_int_t before = llround(1e6 * shares[DIFF_BEFORE]),
               after = llround(1e6 * shares[DIFF_AFTER]);
    return json_pack("{sI sI sI}", "before", before, "after", after, "change", after - before);
}

static void write_json(FILE *out, const struct comparison *comparison)
{
    json_t *functions = json_array();
    VEC_FOREACH (change, &comparison->changes)
        json_array_append_new(functions, json_pack("{ss so so}", "function", change->function,
                                                   "self_ppm", shares_json(change->self),
                                                   "total_ppm", shares_json(change->total)));
    json_write_document(out, json_pack("{si so so so}", "schema_version", JSON_SCHEMA_VERSION,
                                       "before", side_json(comparison, DIFF_BEFORE), "after",
                                       side_json(comparison, DIFF_AFTER), "functions", functions));
}

/** Ids differ from one recording to the next, so the only roots are the names of threads. */
static void add_paths(struct paths *paths, const struct comparison *comparison, int i,
                      const struct report_options *options)
{
    const struct side *side = &comparison->sides[i];
    const struct profile *profile = side->labels->profile;
    AUTO_VEC label_path steps = {0};
    VEC_FOREACH (stack, &profile->stacks) {
        double share = measure_stack(side->measure, stack) / side->total;
        if (share <= 0)
            continue;
        const char *thread = profile->threads.items[stack->thread].name;
        steps.count = 0;
        if (options->per_thread && thread)
            VEC_PUSH(&steps, labels_add(side->labels, thread, LABEL_MARKER, NULL));
        path_append_frames(side->labels, stack, options->reverse, &steps);
        VEC_FOREACH (step, &steps)
            *step = common_label(comparison, i, *step);
        uint32_t path = paths_add(paths, &steps, share / DIFF_SIDES);
        paths->all.items[path].growth += i == DIFF_AFTER ? share : -share;
    }
}

static void write_svg(FILE *out, const struct comparison *comparison,
                      const struct report_options *options)
{
    const struct side *first = &comparison->sides[DIFF_BEFORE];
    AUTO_PATHS struct paths paths = {0};
    for (int i = 0; i < DIFF_SIDES; i++)
        add_paths(&paths, comparison, i, options);
    paths_sort(&paths, first->labels);

    const char *const *names = comparison->diff->names;
    AUTO_FREE char *title = mem_printf("From %s to %s", names[DIFF_BEFORE], names[DIFF_AFTER]);
    AUTO_FREE char *subtitle = mem_printf(
        "Red grew and blue shrank  |  Width is the mean share of %s", measure_name(first->measure));
    struct flame_graph graph = {
        .labels = first->labels,
        .paths = &paths,
        .title = options->title ?: title,
        .subtitle = subtitle,
        .is_comparison = true,
        .inverted = options->inverted,
    };
    flame_graph_write(out, &graph);
}

static void comparison_free(struct comparison *comparison)
{
    for (int i = 0; i < DIFF_SIDES; i++)
        labels_freep(&comparison->sides[i].labels);
    VEC_FREE(&comparison->changes);
}

struct error *diff_write(FILE *out, const struct diff *diff, const struct report_format *format,
                         const struct report_options *options)
{
    AUTO(comparison_free) struct comparison comparison = {.diff = diff};
    for (int i = 0; i < DIFF_SIDES; i++) {
        const struct profile *profile = diff->profiles[i];
        enum measure measure = measure_choose(profile, options->weight);
        struct error *error = measure_require(measure, profile);
        if (error)
            return error_context(error, "%s", diff->names[i]);
        comparison.sides[i] =
            (struct side){labels_new(profile, options), measure, measure_total(measure, profile)};
    }
    find_changes(&comparison);
    if (strcmp(format->name, "svg") == 0)
        write_svg(out, &comparison, options);
    else if (strcmp(format->name, "json") == 0)
        write_json(out, &comparison);
    else
        write_text(out, &comparison, options);
    return NULL;
}
