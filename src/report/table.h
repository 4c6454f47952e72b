/* Tables of text. Cells are made printable as they are added. */
#pragma once

#include <stdbool.h>

#include "util/cleanup.h"
#include "util/vec.h"

enum column_kind {
    COLUMN_NUMBER, /* aligned right, never cut */
    COLUMN_TEXT,   /* aligned left, cut to fit */
    COLUMN_DETAIL, /* likewise, but dimmed and the first to give up room */
    COLUMN_NAME,   /* a function in each row, which stay distinct when they are cut */
    COLUMN_EXTRA,  /* text that is left out where it would make the names unreadable */
};

struct table_column {
    char *heading;
    enum column_kind kind;
};

struct table_cell {
    char *text;
    bool dim;
    struct table_cell *shorter; /* what to show where that does not fit, or NULL */
};

/** A zeroed table is empty. Add the columns first, then the cells row by row. */
struct table {
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    bool dim; /* for the cells that are added next */
};

void table_free(struct table *table);
#define AUTO_TABLE AUTO(table_free)

void table_add_column(struct table *table, const char *heading, enum column_kind kind);
void table_add(struct table *table, const char *text);
void table_addf(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/** Give the last cell a longer @text, for where there is room. */
void table_extend(struct table *table, const char *text);

static inline size_t table_row_count(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}
