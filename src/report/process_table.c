#include "report/process_table.h"

#include "report/title.h"

#define PROCESS_ROWS 5
#define PROCESS_WIDTH 41 /* what the figures leave; the table would cut off a title's state */

static void add_process_figures(struct table *table, const struct usage *usage,
                                const struct usage_columns *columns)
{
    table_add(table, text_count(usage->threads).text);
    usage_cells_add(table, usage, columns);
    usage_cell_bytes(table, usage->rss_bytes, false);
    usage_cell_bytes(table, usage->rss_growth_bytes, true);
}

/** Of a server's idle processes the youngest serve its clients, and the oldest only keep house. */
static struct usage_row process_row(const struct profile *profile, uint32_t index,
                                    struct usage usage, const struct usage *total,
                                    enum measure measure)
{
    struct usage_row row = usage_row_new(index, usage, total, measure);
    if (measure == MEASURE_WALL && row.rank < USAGE_BUSY_CORES)
        row.rank = -1 / (1 + (double)MAX(profile->processes.items[index].start_ticks, 0));
    return row;
}

void process_table_list(struct table *table, const struct labels *labels,
                        const struct usage *usages, const struct usage *total, enum measure measure)
{
    const struct profile *profile = labels->profile;
    AUTO_VEC usage_rows rows = {0};
    VEC_RESERVE(&rows, profile->processes.count);
    for (size_t i = 0; i < profile->processes.count; i++)
        VEC_PUSH(&rows, process_row(profile, i, usages[i], total, measure));
    VEC_SORT(&rows, usage_rows_compare);

    table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "PROCESS", COLUMN_TEXT);
    table_add_column(table, "THREADS", COLUMN_NUMBER);
    struct usage_columns columns = {total, measure, usage_rows_have_system_time(&rows)};
    usage_columns_add(table, &columns);
    table_add_column(table, "RSS", COLUMN_NUMBER);
    table_add_column(table, "GROWTH", COLUMN_NUMBER);

    bool with_host = profile_has_several_hosts(profile);
    size_t shown = usage_rows_count_shown(&rows, (size_t)labels->top ?: PROCESS_ROWS);
    for (size_t i = 0; i < shown; i++) {
        const struct profile_process *process = &profile->processes.items[rows.items[i].index];
        usage_cell_id(table, process->pid);
        AUTO_FREE char *title = title_fit(process->name, process->command_line, PROCESS_WIDTH);
        if (with_host && process->host)
            table_addf(table, "%s on %s", title, process->host);
        else
            table_add(table, title);
        add_process_figures(table, &rows.items[i].usage, &columns);
    }
    if (shown < rows.count) {
        AUTO_FREE bool *is_rest = mem_alloc(rows.count, sizeof(bool));
        for (size_t i = shown; i < rows.count; i++)
            is_rest[rows.items[i].index] = true;
        struct usage rest = usage_of_all(profile, usages, is_rest);
        table_add(table, "");
        table_addf(table, "%s more processes", text_count(rows.count - shown).text);
        add_process_figures(table, &rest, &columns);
    }
}
