#include "report/usage_rows.h"

#include <inttypes.h>
#include <math.h>

#include "report/system_time.h"

bool usage_shows_site_bytes(const struct usage *total, enum measure measure)
{
    return !isnan(total->site_bytes) && (measure == MEASURE_LIVE || isnan(total->alloc_bytes));
}

struct usage_row usage_row_new(uint32_t index, struct usage usage, const struct usage *total,
                               enum measure measure)
{
    double rank = usage.cores;
    if (measure_is_bytes(measure))
        rank = isnan(usage.alloc_rate) ? usage.fault_rate : usage.alloc_rate;
    if (usage_shows_site_bytes(total, measure))
        rank = usage.site_bytes;
    return (struct usage_row){index, usage, isnan(rank) ? 0 : rank, NULL};
}

int usage_rows_compare(const void *left, const void *right)
{
    const struct usage_row *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    return COMPARE(a->index, b->index);
}

struct usage usage_rows_sum_from(const usage_rows *rows, size_t first)
{
    struct usage sum = usage_none();
    for (size_t i = first; i < rows->count; i++)
        usage_add(&sum, &rows->items[i].usage);
    return sum;
}

void usage_cell_id(struct table *table, int64_t id)
{
    if (profile_known(id))
        table_addf(table, "%" PRId64, id);
    else
        table_add(table, "");
}

void usage_cell_bytes(struct table *table, double bytes, bool with_sign)
{
    if (isnan(bytes))
        table_add(table, "-");
    else
        table_addf(table, "%s%s", with_sign && bytes >= 0.5 ? "+" : "",
                   text_bytes(round(bytes)).text);
}

void usage_cell_share(struct table *table, double share)
{
    table_add(table, isnan(share) ? "-" : percent_text(share, 1).text);
}

bool usage_rows_have_system_time(const usage_rows *rows)
{
    VEC_FOREACH (row, rows) {
        if (system_time_is_notable(&row->usage))
            return true;
    }
    struct usage sum = usage_rows_sum_from(rows, 0);
    return system_time_is_notable(&sum);
}

/** Beside the site that allocates most, it would read as that site's leak. */
static bool shows_net(const struct usage *total)
{
    return !isnan(total->net_rate) && isnan(total->site_bytes);
}

void usage_columns_add(struct table *table, const struct usage_columns *columns)
{
    const struct usage *total = columns->total;
    table_add_column(table, "CPU", COLUMN_NUMBER);
    if (columns->with_system)
        table_add_column(table, "SYSTEM", COLUMN_NUMBER);
    if (usage_shows_site_bytes(total, columns->measure)) {
        table_add_column(table, columns->measure == MEASURE_LIVE ? "LIVE" : "ALLOCATED",
                         COLUMN_NUMBER);
        return;
    }
    if (columns->measure == MEASURE_ALLOC && !isnan(total->alloc_bytes))
        table_add_column(table, "ALLOCATED", COLUMN_NUMBER);
    if (!isnan(total->alloc_rate))
        table_add_column(table, "ALLOC/s", COLUMN_NUMBER);
    else if (!isnan(total->fault_rate))
        table_add_column(table, "PAGE FAULTS/s", COLUMN_NUMBER);
    if (shows_net(total))
        table_add_column(table, "NET/s", COLUMN_NUMBER);
}

void usage_cells_add(struct table *table, const struct usage *usage,
                     const struct usage_columns *columns)
{
    const struct usage *total = columns->total;
    usage_cell_share(table, usage->cores);
    if (columns->with_system)
        usage_cell_share(table, usage->cores == 0 ? 0 : system_time_share(usage) * usage->cores);
    if (usage_shows_site_bytes(total, columns->measure)) {
        usage_cell_bytes(table, usage->site_bytes, false);
        return;
    }
    if (columns->measure == MEASURE_ALLOC && !isnan(total->alloc_bytes))
        usage_cell_bytes(table, usage->alloc_bytes, false);
    if (!isnan(total->alloc_rate))
        usage_cell_bytes(table, usage->alloc_rate, false);
    else if (!isnan(total->fault_rate))
        table_add(table, isnan(usage->fault_rate)
                             ? "-"
                             : text_count(round_to_int64(ceil(usage->fault_rate))).text);
    if (shows_net(total))
        usage_cell_bytes(table, usage->net_rate, true);
}
