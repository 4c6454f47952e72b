#include "report/table_layout.h"

#include "report/short_names.h"
#include "util/text_width.h"

/** The steps in which columns give up room. Within each, the widest goes first. */
enum squeeze {
    SQUEEZE_GENTLY,   /* what is less important than the names keeps a fair part */
    SQUEEZE_READABLY, /* a name keeps its class, and the others just enough to be of use */
    SQUEEZE_HARD,
    SQUEEZE_COUNT,
};

#define MIN_TEXT_WIDTH 8
#define MIN_DETAIL_WIDTH 14
#define MIN_EXTRA_WIDTH 14
#define DETAIL_PERCENT 20
#define EXTRA_PERCENT 30
#define NAME_PERCENT 38

struct need {
    int width, least[SQUEEZE_COUNT];
};

static const struct table_cell *cell_at(const struct table *table, size_t row, size_t column)
{
    return &table->cells.items[row * table->columns.count + column];
}

static struct need need_of(const struct table *table, size_t column, size_t rows, int limit)
{
    enum column_kind kind = table->columns.items[column].kind;
    int heading = text_width(table->columns.items[column].heading), width = heading, clear = 0;
    for (size_t row = 0; row < rows; row++) {
        const char *text = cell_at(table, row, column)->text;
        width = MAX(width, text_width(text));
        clear = MAX(clear, kind == COLUMN_NAME ? short_name_least_width(text) : 0);
    }
    width = MIN(width, limit);
    clear = MAX(heading, MIN(clear, limit * NAME_PERCENT / 100));
    switch (kind) {
    case COLUMN_NUMBER:
        return (struct need){width, {width, width, width}};
    case COLUMN_NAME:
        return (struct need){width, {width, clear, MIN_TEXT_WIDTH}};
    case COLUMN_DETAIL:
        return (struct need){width,
                             {limit * DETAIL_PERCENT / 100, MIN_DETAIL_WIDTH, MIN_TEXT_WIDTH}};
    case COLUMN_EXTRA:
        return (struct need){width, {limit * EXTRA_PERCENT / 100, MIN_EXTRA_WIDTH, 0}};
    default:
        return (struct need){width, {width, MIN_TEXT_WIDTH, MIN_TEXT_WIDTH}};
    }
}

static int spare_room(const struct need *needs, size_t count, int limit)
{
    int spare = limit - TABLE_INDENT + TABLE_GAP;
    for (size_t i = 0; i < count; i++)
        spare -= needs[i].width ? needs[i].width + TABLE_GAP : 0;
    return spare;
}

/** Returns whether they fit now. */
static bool squeeze(struct need *needs, size_t count, int limit, enum squeeze last)
{
    for (enum squeeze step = 0; step <= last && spare_room(needs, count, limit) < 0;) {
        struct need *widest = NULL;
        for (struct need *need = needs; need < needs + count; need++) {
            if (need->width > MAX(need->least[step], widest ? widest->width : MIN_TEXT_WIDTH))
                widest = need;
        }
        if (widest)
            widest->width--;
        else
            step++;
    }
    return spare_room(needs, count, limit) >= 0;
}

static struct need *share_out(const struct table *table, size_t rows, int limit)
{
    size_t count = table->columns.count;
    struct need *needs = mem_alloc(count + 1, sizeof(*needs));
    AUTO_FREE struct need *without_extras = mem_alloc(count + 1, sizeof(*needs));
    for (size_t i = 0; i < count; i++) {
        needs[i] = need_of(table, i, rows, limit);
        if (table->columns.items[i].kind != COLUMN_EXTRA)
            without_extras[i] = needs[i];
    }
    if (squeeze(needs, count, limit, SQUEEZE_READABLY))
        return needs;
    free(needs);
    squeeze(without_extras, count, limit, SQUEEZE_HARD);
    return TAKE(without_extras);
}

static char *fit_cell(const struct table_cell *cell, int width)
{
    for (; cell->shorter; cell = cell->shorter) {
        char *fitted = short_name_if_clear(cell->text, width);
        if (fitted)
            return fitted;
    }
    return short_name(cell->text, width);
}

static struct fitted_column fit_column(const struct table *table, size_t column, size_t rows,
                                       int room)
{
    struct fitted_column fitted = {0, mem_alloc(rows + 1, sizeof(char *))};
    fitted.lines[0] = text_fit(table->columns.items[column].heading, room);
    if (table->columns.items[column].kind == COLUMN_NAME) {
        AUTO_FREE const char **names = mem_alloc(rows + 1, sizeof(*names));
        for (size_t row = 0; row < rows; row++)
            names[row] = cell_at(table, row, column)->text;
        short_names(names, rows, room, fitted.lines + 1);
    } else {
        for (size_t row = 0; row < rows; row++)
            fitted.lines[row + 1] = fit_cell(cell_at(table, row, column), room);
    }
    for (size_t line = 0; line <= rows; line++)
        fitted.width = MAX(fitted.width, text_width(fitted.lines[line]));
    return fitted;
}

struct table_layout table_layout_of(const struct table *table, size_t rows, int limit)
{
    struct table_layout layout = {.rows = rows};
    size_t count = table->columns.count;
    AUTO_FREE struct need *needs = share_out(table, rows, limit);
    for (size_t i = 0; i < count; i++) {
        /* A shortened name seldom fills its column, and the next can use the rest. */
        int room = needs[i].width ? needs[i].width + MAX(spare_room(needs, count, limit), 0) : 0;
        needs[i].width = VEC_PUSH(&layout.columns, fit_column(table, i, rows, room))->width;
    }
    return layout;
}

void table_layout_free(struct table_layout *layout)
{
    VEC_FOREACH (column, &layout->columns) {
        for (size_t line = 0; line <= layout->rows; line++)
            free(column->lines[line]);
        free(column->lines);
    }
    VEC_FREE(&layout->columns);
}
