#include "report/top.h"

#include <math.h>

#include "report/activity.h"
#include "report/function_table.h"
#include "report/system_time.h"

#define MAX_FUNCTIONS 200

static char *current_function(const struct labels *labels, const struct profile_thread *thread)
{
    if (thread->last_stack == PROFILE_NONE || thread->state == THREAD_EXITED)
        return mem_strdup("");
    const struct profile_stack *stack = &labels->profile->stacks.items[thread->last_stack];
    if (thread->state == THREAD_RUNNING || !stack->depth)
        return mem_strdup(labels_text(labels, labels_user_leaf(labels, stack)));
    return activity_call_site(labels, stack);
}

/** A thread that has exited is shown one last time, in the period that has its last figures. */
static void list_threads(struct top_view *view, const struct labels *labels)
{
    view->total = usage_none();
    VEC_FOREACH (thread, &view->profile->threads) {
        if (!profile_known(thread->cpu_ns))
            continue;
        struct usage usage = usage_of_thread(view->profile, thread);
        usage_add(&view->total, &usage);
        view->with_system |= system_time_is_notable(&usage);
        VEC_PUSH(&view->threads,
                 (struct top_thread){thread, usage, current_function(labels, thread)});
    }
    view->with_system |= system_time_is_notable(&view->total);
}

static char *make_heading(const struct top_view *view, int64_t elapsed_ns)
{
    const struct profile *profile = view->profile;
    AUTO_FREE bool *is_counted = mem_alloc(profile->processes.count, sizeof(bool));
    double rss_bytes = 0;
    VEC_FOREACH (thread, &view->threads) {
        if (!is_counted[thread->entry->process])
            rss_bytes +=
                (double)MAX(profile->processes.items[thread->entry->process].rss_end_bytes, 0);
        is_counted[thread->entry->process] = true;
    }
    const struct usage *total = &view->total;
    AUTO_FREE char *subject = summary_subject(profile);
    AUTO_FREE char *allocation =
        isnan(total->alloc_rate) ? NULL
                                 : mem_printf("  alloc %s/s", text_bytes(total->alloc_rate).text);
    AUTO_FREE char *cpu = system_time_cpu_text(total);
    /* Without counters the threads' rows have the page faults. */
    AUTO_FREE char *faults =
        allocation && system_time_is_fault_storm(total)
            ? mem_printf("  %s page faults/s", text_count(round_to_int64(total->fault_rate)).text)
            : NULL;
    return mem_printf("%s  %s  %s thread%s  %s%s%s  RSS %s", subject,
                      text_duration(elapsed_ns).text, text_count(total->threads).text,
                      text_plural(total->threads), cpu, faults ?: "", allocation ?: "",
                      rss_bytes > 0 ? text_bytes(rss_bytes).text : "-");
}

void top_view_update(struct top_view *view, struct profile *recent, const struct profile *stacks,
                     int64_t elapsed_ns)
{
    top_view_free(view);
    view->whole = recent;
    view->with_pids |= recent->processes.count > 1;
    /* Rates add up only if all are over the same time, also for a process that has just begun. */
    VEC_FOREACH (process, &recent->processes)
        process->observed_ns = recent->duration_ns;
    view->shown = shown_profile_of(recent, view->options);
    view->profile = &view->shown.profile;
    AUTO_LABELS struct labels *thread_labels = labels_new(view->profile, view->options);
    list_threads(view, thread_labels);
    view->heading = make_heading(view, elapsed_ns);
    VEC_FOREACH (deadlock, &recent->deadlocks) {
        AUTO_FREE char *sentence = notices_deadlock(deadlock);
        VEC_PUSH(&view->deadlocks, text_printable(sentence));
    }

    AUTO_SHOWN struct shown_profile shown = shown_profile_of(stacks, view->options);
    AUTO_LABELS struct labels *labels = labels_new(&shown.profile, view->options);
    view->weight = view->options->weight;
    view->functions_ns = stacks->duration_ns;
    function_table_list(&view->functions, labels, (enum measure)view->options->weight,
                        view->options->top ?: MAX_FUNCTIONS);
}

void top_view_free(struct top_view *view)
{
    VEC_FOREACH (thread, &view->threads)
        free(thread->function);
    VEC_FREE(&view->threads);
    VEC_FOREACH (sentence, &view->deadlocks)
        free(*sentence);
    VEC_FREE(&view->deadlocks);
    table_free(&view->functions);
    view->functions = (struct table){0};
    free(TAKE(view->heading));
    shown_profile_free(&view->shown);
    profile_freep(&view->whole);
    view->profile = view->whole = NULL;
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
        result =
            strverscmp(profile_thread_name(a->entry) ?: "", profile_thread_name(b->entry) ?: "");
    else if (order != TOP_BY_TID)
        result = COMPARE(rank(b, order), rank(a, order));
    return result ?: COMPARE(a->entry->tid, b->entry->tid);
}

void top_view_sort(struct top_view *view, enum top_order order)
{
    if (view->threads.count)
        qsort_r(view->threads.items, view->threads.count, sizeof(*view->threads.items),
                compare_threads, &order);
}
