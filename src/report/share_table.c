#include "report/share_table.h"

#include "report/thread_table.h"
#include "report/usage_rows.h"

#define THREAD_ROWS 8

static void add_row(struct table *table, const struct labels *labels, enum measure measure,
                    const struct usage_row *rows, size_t count)
{
    const struct profile *profile = labels->profile;
    const struct profile_thread *thread = &profile->threads.items[rows->index];
    bool has_pid = count == 1 && thread->process != PROFILE_NONE;
    if (profile->processes.count > 1)
        usage_cell_id(table,
                      has_pid ? profile->processes.items[thread->process].pid : PROFILE_UNKNOWN);
    usage_cell_id(table, count == 1 ? thread->tid : PROFILE_UNKNOWN);
    if (count == 1)
        table_add(table, profile_thread_name(thread) ?: "");
    else
        table_addf(table, "%s more threads", text_count((int64_t)count).text);
    double weight = 0;
    for (size_t i = 0; i < count; i++)
        weight += rows[i].rank;
    usage_cell_share(table, weight / measure_total(measure, profile));
    AUTO_FREE char *place = thread_table_mostly_in(labels, rows, count, measure);
    table_add(table, place ?: "");
}

void share_table_list(struct table *table, const struct labels *labels, enum measure measure)
{
    const struct profile *profile = labels->profile;
    AUTO_FREE double *weights = mem_alloc(profile->threads.count + 1, sizeof(double));
    VEC_FOREACH (stack, &profile->stacks)
        weights[stack->thread] += measure_stack(measure, stack);
    AUTO_VEC usage_rows rows = {0};
    bool names_threads = false;
    for (uint32_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        if (weights[i] <= 0)
            continue;
        VEC_PUSH(&rows, (struct usage_row){i, .rank = weights[i]});
        names_threads |= thread->name || profile_known(thread->tid);
    }
    if (!names_threads)
        return;
    if (profile->processes.count > 1)
        table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "TID", COLUMN_NUMBER);
    table_add_column(table, "THREAD", COLUMN_TEXT);
    table_add_column(table, "SHARE", COLUMN_NUMBER);
    table_add_column(table, "MOSTLY IN", COLUMN_TEXT);
    VEC_SORT(&rows, usage_rows_compare);
    size_t shown = usage_rows_count_shown(&rows, (size_t)labels->top ?: THREAD_ROWS);
    for (size_t i = 0; i < shown; i++)
        add_row(table, labels, measure, &rows.items[i], 1);
    if (shown < rows.count)
        add_row(table, labels, measure, &rows.items[shown], rows.count - shown);
}
