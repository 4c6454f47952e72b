/* The table of what threads waited for, and of who kept them waiting. */
#pragma once

#include "report/labels.h"
#include "report/table.h"

/** Stays empty if the profile has no waits worth a row. */
void wait_table_list(struct table *table, const struct labels *labels);
