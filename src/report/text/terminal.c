#include "report/text/terminal.h"

#include "util/text.h"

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

/* Not wcwidth(): that needs locale files, which a static binary on a bare host does not have. */
static int code_width(uint32_t code)
{
    static const struct {
        uint32_t first, last;
        int width;
    } ranges[] = {
        {0x0300, 0x036f, 0}, {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0},   {0x2e80, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
        {0xff00, 0xff60, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(ranges) && code >= ranges[i].first; i++) {
        if (code <= ranges[i].last)
            return ranges[i].width;
    }
    return 1;
}

/** The length in bytes of the longest start of @text that fits @limit. Stores its width. */
static size_t measure_start(const char *text, int limit, int *width_ret)
{
    size_t length = 0;
    for (*width_ret = 0; text[length];) {
        uint32_t code;
        size_t step = text_decode(text + length, &code);
        if (code_width(code) > limit - *width_ret)
            break;
        *width_ret += code_width(code);
        length += MAX(step, 1);
    }
    return length;
}

int terminal_width(const char *text)
{
    int width;
    measure_start(text, INT32_MAX, &width);
    return width;
}

/** @text with the inside of each bracket that directly follows a name replaced by two dots. */
static char *collapse_brackets(const char *text, char open, char close)
{
    VEC(char) out = {0};
    for (const char *at = text; *at; at++) {
        VEC_PUSH(&out, *at);
        if (*at != open || at == text || at[-1] == ' ')
            continue;
        const char *end = at + 1;
        for (int depth = 1; *end && (depth += (*end == open) - (*end == close)) > 0;)
            end++;
        if (!*end) {
            VEC_APPEND(&out, at + 1, end - at - 1);
            break;
        }
        if (end - at > 3) {
            VEC_APPEND(&out, "..", 2);
            at = end - 1;
        }
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}

char *terminal_fit(const char *text, int width)
{
    if (terminal_width(text) <= width)
        return mem_strdup(text);
    AUTO_FREE char *no_parameters = collapse_brackets(text, '(', ')');
    if (terminal_width(no_parameters) <= width)
        return TAKE(no_parameters);
    AUTO_FREE char *bare = collapse_brackets(no_parameters, '<', '>');
    if (terminal_width(bare) <= width)
        return TAKE(bare);
    int used, dots = MAX(MIN(width, 2), 0);
    return mem_printf("%.*s%.*s", (int)measure_start(bare, width - dots, &used), bare, dots, "..");
}

void terminal_paragraph(FILE *out, const struct report_options *options, const char *style,
                        const char *lead, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    terminal_print(out, options->color, style, lead);
    int indent = *lead ? (int)strlen(lead) : 2, column = (int)strlen(lead);
    bool first = true;
    for (char *rest = printable, *word; (word = strsep(&rest, " ")); first = false) {
        int width = terminal_width(word);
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
        int width = terminal_width(table->columns.items[column].heading);
        for (size_t row = 0; row < rows; row++)
            width = MAX(width, terminal_width(table->cells.items[row * count + column].text));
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
    AUTO_FREE char *fitted = terminal_fit(text, width);
    int padding = width - terminal_width(fitted);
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
