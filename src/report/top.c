#include "report/top.h"

#include <inttypes.h>
#include <math.h>

#include "profile/thread_filter.h"
#include "report/activity.h"
#include "report/text/terminal.h"

#define MAX_FUNCTIONS 200
#define PLAIN_THREADS 20
#define PLAIN_FUNCTIONS 10

static bool is_wanted(const struct top_view *view, const struct profile_thread *thread)
{
    return !view->filter_count ||
           thread_filter_matches(view->filters, view->filter_count, thread->tid, thread->name);
}

static char *current_function(const struct labels *labels, const struct profile_thread *thread)
{
    if (thread->last_stack == PROFILE_NONE || thread->state == THREAD_EXITED)
        return mem_strdup("");
    const struct profile_stack *stack = &labels->profile->stacks.items[thread->last_stack];
    if (thread->state == THREAD_RUNNING || !stack->depth)
        return mem_strdup(labels_text(labels, labels_leaf(labels, stack)));
    return activity_call_site(labels, stack);
}

/** A thread that has exited is shown one last time. */
static void list_threads(struct top_view *view, const struct labels *labels,
                         const struct interval_mark *since)
{
    AUTO(interval_close) struct interval recent;
    interval_open(&recent, view->profile, since);
    view->total = usage_none();
    for (uint32_t i = 0; i < recent.profile.threads.count; i++) {
        const struct profile_thread *thread = &recent.profile.threads.items[i];
        if (!is_wanted(view, thread) ||
            (i < since->threads.count && since->threads.items[i].state == THREAD_EXITED))
            continue;
        struct usage usage = usage_of_thread(&recent.profile, thread);
        usage_add(&view->total, &usage);
        VEC_PUSH(&view->threads,
                 (struct top_thread){i, *thread, usage, current_function(labels, thread)});
    }
}

static char *make_heading(const struct top_view *view)
{
    const struct profile *profile = view->profile;
    AUTO_FREE bool *is_counted = mem_alloc(profile->processes.count, sizeof(bool));
    double rss_bytes = 0;
    VEC_FOREACH (thread, &view->threads) {
        if (!is_counted[thread->entry.process])
            rss_bytes +=
                (double)MAX(profile->processes.items[thread->entry.process].rss_end_bytes, 0);
        is_counted[thread->entry.process] = true;
    }
    const struct usage *total = &view->total;
    AUTO_FREE char *subject = summary_subject(profile);
    AUTO_FREE char *allocation =
        isnan(total->alloc_rate) ? NULL
                                 : mem_printf("  alloc %s/s", text_bytes(total->alloc_rate).text);
    return mem_printf("%s  %s  %s thread%s  %s CPU%s  RSS %s", subject,
                      text_duration(profile->duration_ns).text, text_count(total->threads).text,
                      text_plural(total->threads),
                      isnan(total->cores) ? "-" : percent_text(total->cores, 1).text,
                      allocation ?: "", rss_bytes > 0 ? text_bytes(rss_bytes).text : "-");
}

void top_view_update(struct top_view *view, const struct profile *profile,
                     const struct interval_mark *refreshed, const struct interval_mark *reset)
{
    top_view_free(view);
    AUTO(interval_close) struct interval window;
    interval_open(&window, profile, reset);
    VEC_FOREACH (stack, &window.profile.stacks) {
        if (!is_wanted(view, &profile->threads.items[stack->thread]))
            memset(stack->weights, 0, sizeof(stack->weights));
    }
    AUTO_LABELS struct labels *labels = labels_new(&window.profile, view->options);
    view->profile = profile;
    view->functions_ns = window.profile.duration_ns;
    list_threads(view, labels, refreshed);
    view->heading = make_heading(view);
    summary_list_functions(&view->functions, labels, (enum measure)view->options->weight,
                           MAX_FUNCTIONS);
}

void top_view_free(struct top_view *view)
{
    VEC_FOREACH (thread, &view->threads)
        free(thread->function);
    VEC_FREE(&view->threads);
    table_free(&view->functions);
    view->functions = (struct table){0};
    free(TAKE(view->heading));
}

static double rank(const struct top_thread *thread, enum top_order order)
{
    const struct usage *usage = &thread->usage;
    double value = order == TOP_BY_CPU         ? usage->cores
                   : !isnan(usage->alloc_rate) ? usage->alloc_rate
                                               : usage->fault_rate;
    return isnan(value) ? 0 : value;
}

static int compare_threads(const void *left, const void *right, void *argument)
{
    const struct top_thread *a = left, *b = right;
    enum top_order order = *(enum top_order *)argument;
    int result = 0;
    if (order == TOP_BY_NAME)
        result = strverscmp(a->entry.name ?: "", b->entry.name ?: "");
    else if (order != TOP_BY_TID)
        result = COMPARE(rank(b, order), rank(a, order));
    return result ?: COMPARE(a->entry.tid, b->entry.tid);
}

void top_view_sort(struct top_view *view, enum top_order order)
{
    if (view->threads.count)
        qsort_r(view->threads.items, view->threads.count, sizeof(*view->threads.items),
                compare_threads, &order);
}

void top_view_print_threads(FILE *out, const struct top_view *view, size_t first, size_t count,
                            const struct report_options *options)
{
    bool with_pids = view->profile->processes.count > 1;
    AUTO_TABLE struct table table = {0};
    if (with_pids)
        table_add_column(&table, "PID", COLUMN_NUMBER);
    table_add_column(&table, "TID", COLUMN_NUMBER);
    table_add_column(&table, "THREAD", COLUMN_TEXT);
    summary_add_usage_columns(&table, &view->total, MEASURE_CPU);
    table_add_column(&table, "STATE", COLUMN_NUMBER);
    table_add_column(&table, "NOW IN", COLUMN_TEXT);
    for (size_t i = first; i < MIN(view->threads.count, first + count); i++) {
        const struct top_thread *thread = &view->threads.items[i];
        if (with_pids)
            table_addf(&table, "%" PRId64,
                       view->profile->processes.items[thread->entry.process].pid);
        table_addf(&table, "%" PRId64, thread->entry.tid);
        table_add(&table, thread->entry.name ?: "");
        summary_add_usage(&table, &thread->usage, &view->total, MEASURE_CPU);
        table_add(&table, thread_state_name(thread->entry.state) ?: "");
        table_add(&table, thread->function);
    }
    table_print(out, &table, count, options);
}

void top_view_print(FILE *out, const struct top_view *view)
{
    const struct report_options *options = view->options;
    fprintf(out, "%s\n\n", view->heading);
    top_view_print_threads(out, view, 0, PLAIN_THREADS, options);
    if (view->threads.count > PLAIN_THREADS)
        fprintf(out, "and %s more\n", text_count(view->threads.count - PLAIN_THREADS).text);
    if (table_row_count(&view->functions)) {
        fputc('\n', out);
        table_print(out, &view->functions, PLAIN_FUNCTIONS, options);
    }
    fputc('\n', out);
}
