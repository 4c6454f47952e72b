#include "report/text/terminal.h"

#include "report/table_layout.h"
#include "util/text.h"
#include "util/text_width.h"

#define DEFAULT_COLUMNS 100

void terminal_print(FILE *out, bool color, const char *style, const char *text)
{
    if (color && style && *text)
        fprintf(out, "%s%s\033[0m", style, text);
    else
        fputs(text, out);
}

int terminal_columns(const struct report_options *options)
{
    return options->columns > 0 ? options->columns : DEFAULT_COLUMNS;
}

void terminal_paragraph(FILE *out, const struct report_options *options, const char *style,
                        const char *lead, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    terminal_print(out, options->color, style, lead);
    int indent = *lead ? (int)strlen(lead) : 2, column = (int)strlen(lead);
    bool first = true;
    for (char *rest = printable, *word; (word = strsep(&rest, " ")); first = false) {
        int width = text_width(word);
        if (!first && options->columns > 0 && column + 1 + width > options->columns)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        else if (!first)
            column += fprintf(out, " ");
        fputs(word, out);
        column += width;
    }
    fputc('\n', out);
}

/** *@owed is the padding that is printed only if more text follows on the line. */
static void print_cell(FILE *out, const char *fitted, enum column_kind kind, int width,
                       const char *style, int *owed)
{
    int padding = width - text_width(fitted);
    int before = kind == COLUMN_NUMBER ? padding : 0;
    *owed += before;
    if (*fitted) {
        fprintf(out, "%*s", *owed, "");
        terminal_print(out, true, style, fitted);
        *owed = 0;
    }
    *owed += padding - before + TABLE_GAP;
}

/** The headings are @line 0. */
static const char *style_of(const struct table *table, size_t line, size_t column)
{
    if (!line)
        return TERMINAL_BOLD;
    bool is_dim = table->cells.items[(line - 1) * table->columns.count + column].dim ||
                  table->columns.items[column].kind == COLUMN_DETAIL;
    return is_dim ? TERMINAL_DIM : NULL;
}

void table_print(FILE *out, const struct table *table, size_t max_rows,
                 const struct report_options *options)
{
    size_t rows = MIN(table_row_count(table), max_rows);
    AUTO(table_layout_free)
    struct table_layout layout = table_layout_of(table, rows, terminal_columns(options));
    for (size_t line = 0; line <= rows; line++) {
        int owed = TABLE_INDENT;
        for (size_t i = 0; i < layout.columns.count; i++) {
            const struct fitted_column *column = &layout.columns.items[i];
            if (column->width)
                print_cell(out, column->lines[line], table->columns.items[i].kind, column->width,
                           options->color ? style_of(table, line, i) : NULL, &owed);
        }
        fputc('\n', out);
    }
}
