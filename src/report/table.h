/* Tables of text, and their layout on a terminal. Cells are made printable as they are added. */
#pragma once

#include "report/report.h"

#define TERMINAL_BOLD "\033[1m"
#define TERMINAL_DIM "\033[2m"
#define TERMINAL_RED "\033[1;31m"
#define TERMINAL_YELLOW "\033[33m"

/** Print @text, in @style if @color is set. */
void terminal_print(FILE *out, bool color, const char *style, const char *text);

/** Print @text behind @lead. On a terminal it is broken at spaces; in a file it stays one line. */
void terminal_paragraph(FILE *out, const struct report_options *options, const char *style,
                        const char *lead, const char *text);

/** How many columns the printable @text takes. */
int terminal_width(const char *text);

/**
 * The printable @text cut to @width columns, which the caller frees. Template arguments and
 * parameters go before the name itself does.
 */
char *terminal_fit(const char *text, int width);

/** The width to lay out for: the terminal's, or a default. */
int terminal_columns(const struct report_options *options);

enum column_kind {
    COLUMN_NUMBER, /* aligned right, never cut */
    COLUMN_TEXT,   /* aligned left, cut to fit */
    COLUMN_DETAIL, /* likewise, and dimmed */
};

struct table_column {
    const char *heading;
    enum column_kind kind;
};

struct table_cell {
    char *text;
    bool dim;
};

/** A zeroed table is empty. Add the columns first, then the cells row by row. */
struct table {
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    bool dim; /* for the cells that are added next */
};

void table_free(struct table *table);
#define AUTO_TABLE AUTO(table_free)

/** @heading is borrowed. */
void table_add_column(struct table *table, const char *heading, enum column_kind kind);
void table_add(struct table *table, const char *text);
void table_addf(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

static inline size_t table_row_count(const struct table *table)
{
    return table->columns.count ? table->cells.count / table->columns.count : 0;
}

/** Print the headings and at most @max_rows rows, cut to the width that @options give. */
void table_print(FILE *out, const struct table *table, size_t max_rows,
                 const struct report_options *options);
