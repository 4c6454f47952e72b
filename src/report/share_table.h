/* The threads of another tool's file, of which nothing is known but their samples. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"
#include "report/table.h"

/** List them by their share of @measure. Adds nothing if the file names no thread. */
void share_table_list(struct table *table, const struct labels *labels, enum measure measure);
