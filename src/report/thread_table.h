/* The summary's table of threads: those that matter by name, and the rest in groups. */
#pragma once

#include "report/labels.h"
#include "report/usage_rows.h"

/** @total is the usage of all processes, and @site_bytes any usage_site_bytes(). */
void thread_table_list(struct table *table, const struct labels *labels, const struct usage *total,
                       const double *site_bytes, enum measure measure);

/** Whether each process has one thread and that row shows it, so that they need no other table. */
bool thread_table_stands_for_processes(const struct profile *profile, enum measure measure);

/** Where the threads of @rows have most of their weight, which the caller frees; or NULL. */
char *thread_table_mostly_in(const struct labels *labels, const struct usage_row *rows,
                             size_t count, enum measure measure);
