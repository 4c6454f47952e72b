/*
 * The tables in the text of `heap`. Each function fills an empty table up to its limit, and
 * leaves it without any if there is nothing to show. Where growth is known, the rows go by that.
 */
#pragma once

#include "heap/group.h"
#include "report/table.h"

struct heap_table_limit {
    size_t rows;
    /* By --top. Then small things get their own rows too, and the sum of the rest comes on top. */
    bool is_asked_for;
};

void heap_table_processes(struct table *table, const struct heap_group *group, size_t rows);

/** The mapped blocks and the total come on top of @limit. */
void heap_table_arenas(struct table *table, const struct heap_subject *subject,
                       struct heap_table_limit limit);

/** Sizes that matter little by themselves are put together, up to each power of two. */
void heap_table_sizes(struct table *table, const struct heap_subject *subject,
                      struct heap_table_limit limit);

void heap_table_types(struct table *table, const struct heap_subject *subject,
                      struct heap_table_limit limit);

/** The mappings outside the heap. */
void heap_table_regions(struct table *table, const struct heap_subject *subject,
                        struct heap_table_limit limit);
