#include "report/text/top.h"

#include <inttypes.h>

#include "report/text/terminal.h"
#include "report/title.h"

#define PLAIN_THREADS 20
#define PLAIN_FUNCTIONS 10
#define MAX_DEADLOCKS 2
#define USUAL_FIGURES_WIDTH 52

/** Among several processes, a main thread with no name of its own stands for its process. */
static char *name_thread(const struct top_view *view, const struct profile_thread *thread,
                         int width)
{
    const struct profile_process *process = &view->profile->processes.items[thread->process];
    const char *name = profile_thread_name(thread) ?: "";
    if (view->with_pids && thread->tid == process->pid && strcmp(name, process->name ?: "") == 0)
        return title_fit(process->name, process->command_line, width);
    return mem_strdup(name);
}

void top_view_print_threads(FILE *out, const struct top_view *view, size_t first, size_t count,
                            const struct report_options *options)
{
    AUTO_TABLE struct table table = {0};
    if (view->with_pids)
        table_add_column(&table, "PID", COLUMN_NUMBER);
    table_add_column(&table, "TID", COLUMN_NUMBER);
    table_add_column(&table, "THREAD", COLUMN_TEXT);
    struct usage_columns columns = {&view->total, MEASURE_CPU, view->with_system};
    usage_columns_add(&table, &columns);
    table_add_column(&table, "STATE", COLUMN_NUMBER);
    table_add_column(&table, "NOW IN", COLUMN_TEXT);
    /* The table would cut a title's end, which has its state. NOW IN gets the other half. */
    int title_width = MIN((terminal_columns(options) - USUAL_FIGURES_WIDTH) / 2, TITLE_WIDTH);
    for (size_t i = first; i < MIN(view->threads.count, first + count); i++) {
        const struct top_thread *thread = &view->threads.items[i];
        if (view->with_pids)
            table_addf(&table, "%" PRId64,
                       view->profile->processes.items[thread->entry->process].pid);
        table_addf(&table, "%" PRId64, thread->entry->tid);
        AUTO_FREE char *name = name_thread(view, thread->entry, title_width);
        table_add(&table, name);
        usage_cells_add(&table, &thread->usage, &columns);
        table_add(&table, thread_state_name(thread->entry->state) ?: "");
        table_add(&table, thread->function);
    }
    table_print(out, &table, count, options);
}

void top_view_print_deadlocks(FILE *out, const struct top_view *view,
                              const struct report_options *options)
{
    for (size_t i = 0; i < MIN(view->deadlocks.count, MAX_DEADLOCKS); i++)
        terminal_paragraph(out, options, TERMINAL_RED, "DEADLOCK  ", view->deadlocks.items[i]);
    if (view->deadlocks.count > MAX_DEADLOCKS)
        fprintf(out, "DEADLOCK  and %zu more, which attach-prof dump lists\n",
                view->deadlocks.count - MAX_DEADLOCKS);
    if (view->deadlocks.count)
        fputc('\n', out);
}

void top_view_print(FILE *out, const struct top_view *view)
{
    const struct report_options *options = view->options;
    fprintf(out, "%s\n\n", view->heading);
    top_view_print_deadlocks(out, view, options);
    size_t threads = options->top ?: PLAIN_THREADS;
    top_view_print_threads(out, view, 0, threads, options);
    if (view->threads.count > threads)
        fprintf(out, "and %s more\n", text_count(view->threads.count - threads).text);
    if (table_row_count(&view->functions)) {
        fputc('\n', out);
        table_print(out, &view->functions, options->top ?: PLAIN_FUNCTIONS, options);
    }
    fputc('\n', out);
}
