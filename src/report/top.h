/* What `top` shows at one refresh. It keeps its figures while the recording goes on. */
#pragma once

#include "report/interval.h"
#include "report/summary.h"

enum top_order {
    TOP_BY_CPU,
    TOP_BY_MEMORY, /* allocation, or page faults where there are no counters */
    TOP_BY_TID,
    TOP_BY_NAME,
    TOP_ORDER_COUNT,
};

struct top_thread {
    uint32_t index; /* in the profile */
    struct profile_thread entry;
    struct usage usage;
    char *function;
};

/** Set the first three fields, which are borrowed, and zero the rest. */
struct top_view {
    const struct report_options *options;
    const char *const *filters; /* --thread */
    size_t filter_count;

    const struct profile *profile; /* the whole, for what does not change: names and stacks */
    char *heading;                 /* printable */
    struct usage total;
    VEC(struct top_thread) threads;
    struct table functions;
    int64_t functions_ns; /* the time that they cover */
};

/** Replace @view: threads as they did since @refreshed, and functions since @reset. */
void top_view_update(struct top_view *view, const struct profile *profile,
                     const struct interval_mark *refreshed, const struct interval_mark *reset);
void top_view_free(struct top_view *view);

void top_view_sort(struct top_view *view, enum top_order order);

/** Print the headings and up to @count threads, starting with the @first. */
void top_view_print_threads(FILE *out, const struct top_view *view, size_t first, size_t count,
                            const struct report_options *options);

/** Print it as plain tables, with the busiest threads and the hottest functions. */
void top_view_print(FILE *out, const struct top_view *view);
