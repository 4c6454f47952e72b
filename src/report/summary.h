/* The answer to "what is this process doing?", as the text and HTML reports both show it. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"
#include "report/notices.h"
#include "report/table.h"
#include "report/usage.h"

/** Every text is printable, apart from the notices. Tables without rows are not shown. */
struct summary {
    char *subject;    /* "checkout (pid 4121)" */
    char *figures;    /* "10.0 s  9 threads  148% CPU  RSS 1.2 GiB (+140 MiB)" */
    char *allocation; /* "allocating 412 MiB/s, net +14 MiB/s (jemalloc)", or NULL */
    struct table processes, threads;
    char *no_functions; /* why no function has weight, or NULL */
    char *quality;      /* "1,471 samples, all stacks complete, ..." */
    struct notices notices;
};

/** Summarize the profile of @labels in tables that are short however large it is. */
void summary_build(struct summary *summary, const struct labels *labels, enum measure measure);
void summary_free(struct summary *summary);
#define AUTO_SUMMARY AUTO(summary_free)

/** "checkout (pid 4121)" or "nginx (pid 7) and 3 more processes". Printable; free it. */
char *summary_subject(const struct profile *profile);

/** The two tables, given the usage of each process and their sum. */
void summary_list_processes(struct table *table, const struct profile *profile,
                            const struct usage *usages, const struct usage *total,
                            enum measure measure);
void summary_list_threads(struct table *table, const struct labels *labels,
                          const struct usage *total, enum measure measure);

/** The @rows functions with the most weight of their own. */
void summary_list_functions(struct table *table, const struct labels *labels, enum measure measure,
                            size_t rows);

/** The columns for CPU and allocation, and their cells. What @total knows decides which. */
void summary_add_usage_columns(struct table *table, const struct usage *total,
                               enum measure measure);
void summary_add_usage(struct table *table, const struct usage *usage, const struct usage *total,
                       enum measure measure);
