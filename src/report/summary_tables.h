/* The summary's tables: those that matter by name, and the rest in groups. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"
#include "report/table.h"
#include "report/usage.h"

/** The two tables, given the usage of each process and their sum, and any usage_site_bytes(). */
void summary_list_processes(struct table *table, const struct labels *labels,
                            const struct usage *usages, const struct usage *total,
                            enum measure measure);
void summary_list_threads(struct table *table, const struct labels *labels,
                          const struct usage *total, const double *site_bytes,
                          enum measure measure);

/** Whether each process has one thread, whose row shows it, so that a table of them adds nothing.
 */
bool summary_threads_stand_for_processes(const struct profile *profile, enum measure measure);

/** What decides which columns there are for CPU and allocation. */
struct usage_columns {
    const struct usage *total; /* there are none for what it does not know */
    enum measure measure;
    bool with_system;
};

/** Those columns, and their cells. */
void summary_add_usage_columns(struct table *table, const struct usage_columns *columns);
void summary_add_usage(struct table *table, const struct usage *usage,
                       const struct usage_columns *columns);
