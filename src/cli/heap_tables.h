/*
 * The tables in the text of `heap`. Each function fills an empty table with at most @rows rows, and
 * leaves it without any if there is nothing to show. Where growth is known, the rows go by that.
 */
#pragma once

#include "heap/group.h"
#include "report/table.h"

void heap_table_processes(struct table *table, const struct heap_group *group, size_t rows);

/** The mapped blocks and the total come on top of @rows. */
void heap_table_arenas(struct table *table, const struct heap_subject *subject, size_t rows);

/** Sizes that matter little by themselves are put together, up to each power of two. */
void heap_table_sizes(struct table *table, const struct heap_subject *subject, size_t rows);

void heap_table_types(struct table *table, const struct heap_subject *subject, size_t rows);

/** The mappings outside the heap. */
void heap_table_regions(struct table *table, const struct heap_subject *subject, size_t rows);
