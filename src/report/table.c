#include "report/table.h"

#include "util/text.h"

void table_free(struct table *table)
{
    VEC_FOREACH (cell, &table->cells) {
        free(cell->text);
        while (cell->shorter) {
            AUTO_FREE struct table_cell *shorter = cell->shorter;
            free(shorter->text);
            cell->shorter = shorter->shorter;
        }
    }
    VEC_FOREACH (column, &table->columns)
        free(column->heading);
    VEC_FREE(&table->cells);
    VEC_FREE(&table->columns);
}

void table_add_column(struct table *table, const char *heading, enum column_kind kind)
{
    VEC_PUSH(&table->columns, (struct table_column){mem_strdup(heading), kind});
}

void table_add(struct table *table, const char *text)
{
    VEC_PUSH(&table->cells, (struct table_cell){text_printable(text), table->dim, NULL});
}

void table_extend(struct table *table, const char *text)
{
    struct table_cell *cell = &table->cells.items[table->cells.count - 1];
    struct table_cell *shorter = MEM_NEW(struct table_cell);
    *shorter = *cell;
    *cell = (struct table_cell){text_printable(text), shorter->dim, shorter};
}

void table_addf(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    table_add(table, text);
}
