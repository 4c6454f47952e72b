/* The places that keep memory, each with as many of its callers as tell it from the others. */
#pragma once

#include "report/labels.h"
#include "report/table.h"

/** Fill at most @rows rows, or under --top list that many sites. A long chain of callers goes on in
 * the next, to fit @columns. */
void leak_sites_list(struct table *table, const struct labels *labels, size_t rows, int columns);
