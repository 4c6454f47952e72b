/* The table of the hottest functions, in a summary and in `top`. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"
#include "report/table.h"

/** The @rows functions with the most weight of their own, and who calls them. */
void function_table_list(struct table *table, const struct labels *labels, enum measure measure,
                         size_t rows);
