/* What the tables of processes and of threads share: rows ranked by usage, and their figures. */
#pragma once

#include "report/measure.h"
#include "report/table.h"
#include "report/usage.h"

#define USAGE_BUSY_CORES 0.005

/** A process, a thread, or a group of them. */
struct usage_row {
    uint32_t index; /* of the first member */
    struct usage usage;
    double rank;
    const char *activity; /* of a group of idle threads */
};

typedef VEC(struct usage_row) usage_rows;

/** Counters are exact, so the sum of the sampled sites is shown only where they cannot serve. */
bool usage_shows_site_bytes(const struct usage *total, enum measure measure);

struct usage_row usage_row_new(uint32_t index, struct usage usage, const struct usage *total,
                               enum measure measure);

/** For qsort(): the highest rank first. */
int usage_rows_compare(const void *left, const void *right);

/** How many of @rows get a line of their own, if the rest shares the last of @lines. */
static inline size_t usage_rows_count_shown(const usage_rows *rows, size_t lines)
{
    return rows->count <= lines ? rows->count : lines - 1;
}

struct usage usage_rows_sum_from(const usage_rows *rows, size_t first);

/** Whether they are worth a column of system time. */
bool usage_rows_have_system_time(const usage_rows *rows);

/** Each adds one cell, whose value may be unknown. */
void usage_cell_id(struct table *table, int64_t id);
void usage_cell_bytes(struct table *table, double bytes, bool with_sign);
void usage_cell_share(struct table *table, double share);

/** What decides which columns there are for CPU and allocation. */
struct usage_columns {
    const struct usage *total; /* there are none for what it does not know */
    enum measure measure;
    bool with_system;
};

/** Those columns, and their cells. */
void usage_columns_add(struct table *table, const struct usage_columns *columns);
void usage_cells_add(struct table *table, const struct usage *usage,
                     const struct usage_columns *columns);
