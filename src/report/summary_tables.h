/* The summary's tables: those that matter by name, and the rest in groups. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"
#include "report/table.h"
#include "report/usage.h"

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
