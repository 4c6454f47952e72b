/*
 * Finds what malloc has mapped but keeps no list of. The kernel merges anonymous mappings that
 * touch, so it can start on any of their pages.
 */
#pragma once

#include "heap/census.h"
#include "heap/progress.h"
#include "proc/maps.h"

struct scan {
    const struct page_source *memory;
    const struct maps *maps;
    const range_list *known; /* sorted; these addresses are skipped */
    struct heap_progress *progress;
    bool is_thorough; /* otherwise a mapping is left once its next few pages have nothing */
};

/**
 * Is shown the start of the page at @address, from which anonymous memory goes on to @end. Returns
 * the bytes that it claims there, or 0, or SCAN_DONE.
 */
typedef uint64_t scan_visitor(void *context, uint64_t address, uint64_t end,
                              const struct malloc_chunk *chunk);

#define SCAN_DONE UINT64_MAX

void scan_pages(const struct scan *scan, scan_visitor *visit, void *context);

struct mapped_block {
    uint64_t start, size;
    uint64_t data[2];
};

struct mapped_blocks {
    VEC(struct mapped_block) found;
    uint64_t bytes;
};

/** Replace @blocks with the mapped blocks that are found, looking for @expected many at least. */
void scan_mapped_blocks(struct scan scan, uint64_t expected, struct mapped_blocks *blocks);

/** Drop the @blocks that touch neither an end of their mapping nor another block. */
void mapped_blocks_keep_likely(struct mapped_blocks *blocks, const struct maps *maps);
