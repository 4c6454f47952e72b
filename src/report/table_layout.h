/* A table fitted to a width: which columns give up room, and what their cells then say. */
#pragma once

#include "report/table.h"

#define TABLE_INDENT 1
#define TABLE_GAP 2

struct fitted_column {
    int width;    /* 0 if there is no room for it */
    char **lines; /* the heading, and then each row */
};

struct table_layout {
    VEC(struct fitted_column) columns;
    size_t rows;
};

/** Fit the first @rows rows of @table into @limit columns, as far as its numbers allow. */
struct table_layout table_layout_of(const struct table *table, size_t rows, int limit);
void table_layout_free(struct table_layout *layout);
