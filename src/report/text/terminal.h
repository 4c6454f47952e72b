/* Text on a terminal: colour, widths, paragraphs and tables. */
#pragma once

#include "report/report.h"
#include "report/table.h"

#define TERMINAL_BOLD "\033[1m"
#define TERMINAL_DIM "\033[2m"
#define TERMINAL_RED "\033[1;31m"
#define TERMINAL_YELLOW "\033[33m"

/** Print @text, in @style if @color is set. */
void terminal_print(FILE *out, bool color, const char *style, const char *text);

/** Print @text behind @lead. On a terminal it is broken at spaces; in a file it stays one line. */
void terminal_paragraph(FILE *out, const struct report_options *options, const char *style,
                        const char *lead, const char *text);

/** The width to lay out for: the terminal's, or a default. */
int terminal_columns(const struct report_options *options);

/** Print the headings and at most @max_rows rows, cut to the width that @options give. */
void table_print(FILE *out, const struct table *table, size_t max_rows,
                 const struct report_options *options);
