#include "report/text/terminal.h"

#include "util/text.h"
#include "util/text_width.h"

#define DEFAULT_COLUMNS 100
#define MIN_TEXT_WIDTH 8
#define GAP 2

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

/** The width of each column: what it needs, less what the widest texts must give up. */
static int *lay_out(const struct table *table, size_t rows, int limit)
{
    size_t count = table->columns.count;
    int *widths = mem_alloc(count, sizeof(int));
    int excess = -limit - GAP + 1;
    for (size_t column = 0; column < count; column++) {
        int width = text_width(table->columns.items[column].heading);
        for (size_t row = 0; row < rows; row++)
            width = MAX(width, text_width(table->cells.items[row * count + column].text));
        widths[column] = MIN(width, limit);
        excess += widths[column] + GAP;
    }
    for (; excess > 0; excess--) {
        int *widest = NULL;
        for (size_t column = 0; column < count; column++) {
            if (table->columns.items[column].kind != COLUMN_NUMBER &&
                widths[column] > (widest ? *widest : MIN_TEXT_WIDTH))
                widest = &widths[column];
        }
        if (!widest)
            break;
        --*widest;
    }
    return widths;
}

/** *@owed is the padding that is printed only if more text follows on the line. */
static void print_cell(FILE *out, const char *text, enum column_kind kind, int width,
                       const char *style, int *owed)
{
    AUTO_FREE char *fitted = text_fit(text, width);
    int padding = width - text_width(fitted);
    int before = kind == COLUMN_NUMBER ? padding : 0;
    *owed += before;
    if (*fitted) {
        fprintf(out, "%*s", *owed, "");
        terminal_print(out, true, style, fitted);
        *owed = 0;
    }
    *owed += padding - before + GAP;
}

void table_print(FILE *out, const struct table *table, size_t max_rows,
                 const struct report_options *options)
{
    size_t count = table->columns.count, rows = MIN(table_row_count(table), max_rows);
    AUTO_FREE int *widths = lay_out(table, rows, terminal_columns(options));
    int owed = 1;
    for (size_t i = 0; i < count; i++)
        print_cell(out, table->columns.items[i].heading, table->columns.items[i].kind, widths[i],
                   options->color ? TERMINAL_BOLD : NULL, &owed);
    fputc('\n', out);

    for (size_t row = 0; row < rows; row++) {
        owed = 1;
        for (size_t i = 0; i < count; i++) {
            const struct table_cell *cell = &table->cells.items[row * count + i];
            enum column_kind kind = table->columns.items[i].kind;
            bool dim = options->color && (cell->dim || kind == COLUMN_DETAIL);
            print_cell(out, cell->text, kind, widths[i], dim ? TERMINAL_DIM : NULL, &owed);
        }
        fputc('\n', out);
    }
}
