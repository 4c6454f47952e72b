/* What `top` shows at one refresh. */
#pragma once

#include "report/shown.h"
#include "report/summary.h"
#include "report/usage_rows.h"

enum top_order {
    TOP_BY_CPU,
    TOP_BY_MEMORY, /* allocation, or page faults where there are no counters */
    TOP_BY_TID,
    TOP_BY_NAME,
    TOP_ORDER_COUNT,
};

struct top_thread {
    const struct profile_thread *entry;
    struct usage usage;
    char *function;
};

/** Set the first field, which is borrowed, and zero the rest. */
struct top_view {
    const struct report_options *options;

    struct profile *whole; /* of the time since the refresh before */
    struct shown_profile shown;
    const struct profile *profile; /* the one that is shown */
    bool with_pids;                /* once there have been several processes */
    bool with_system;              /* once there has been notable system time */
    char *heading;                 /* printable */
    VEC(char *) deadlocks;         /* a printable sentence for each */
    struct usage total;
    VEC(struct top_thread) threads;
    struct table functions;
    int64_t functions_ns;       /* the time that they cover */
    enum profile_weight weight; /* that they are ranked by */
};

/**
 * Replace @view: threads from @recent, which it takes over, and functions from @stacks. The
 * recording has run for @elapsed_ns.
 */
void top_view_update(struct top_view *view, struct profile *recent, const struct profile *stacks,
                     int64_t elapsed_ns);
void top_view_free(struct top_view *view);

void top_view_sort(struct top_view *view, enum top_order order);
