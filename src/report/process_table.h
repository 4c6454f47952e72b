/* The summary's table of processes: those that matter by name, and the rest in one row. */
#pragma once

#include "report/labels.h"
#include "report/usage_rows.h"

/** @usages has that of each process, and @total their sum. */
void process_table_list(struct table *table, const struct labels *labels,
                        const struct usage *usages, const struct usage *total,
                        enum measure measure);
