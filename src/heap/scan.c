#include "heap/scan.h"

#include "util/text.h"

#define WINDOW_BYTES (128 * KIB)
#define HASTY_BYTES (512 * KIB)
/* Sanitizers and some runtimes reserve terabytes. */
#define MAX_SCANNED_BYTES (256 * GIB)
#define MAX_BLOCKS 1000000

struct scanner {
    const struct scan *scan;
    scan_visitor *visit;
    void *context;
    char *window;
    uint64_t address, budget;
};

static bool is_anonymous(const struct mapping *mapping)
{
    return !mapping->inode && (!*mapping->path || text_starts_with(mapping->path, "[anon:") ||
                               strcmp(mapping->path, "[heap]") == 0);
}

/** Visit the pages of one window, or of one page. Returns whether something was claimed. */
static bool scan_window(struct scanner *scanner, uint64_t size, uint64_t run_end)
{
    const struct page_source *memory = scanner->scan->memory;
    uint64_t start = scanner->address;
    /* The last page is needed only as far as its first chunk. */
    page_source_read(memory, start, scanner->window,
                     size - memory->page_size + sizeof(struct malloc_chunk));
    for (; scanner->address < start + size; scanner->address += memory->page_size) {
        struct malloc_chunk chunk;
        memcpy(&chunk, scanner->window + (scanner->address - start), sizeof(chunk));
        if (!chunk.head || ranges_find(scanner->scan->known, scanner->address))
            continue;
        uint64_t claimed = scanner->visit(scanner->context, scanner->address, run_end, &chunk);
        if (claimed) {
            scanner->address = claimed == SCAN_DONE
                                   ? SCAN_DONE
                                   : scanner->address + roundup(claimed, memory->page_size);
            return true;
        }
    }
    return false;
}

static void scan_mapping(struct scanner *scanner, const struct mapping *mapping, uint64_t run_end)
{
    const struct scan *scan = scanner->scan;
    const struct page_source *memory = scan->memory;
    scanner->address = MAX(scanner->address, mapping->start);
    uint64_t claimed_end = scanner->address;
    while (scanner->address < mapping->end && heap_progress_advance(scan->progress, 0)) {
        const struct range *known = ranges_find(scan->known, scanner->address);
        if (known) {
            scanner->address = claimed_end = roundup(known->end, memory->page_size);
            continue;
        }
        uint64_t from = scanner->address;
        uint64_t end = MIN(mapping->end,
                           scan->is_thorough ? from + scanner->budget : claimed_end + HASTY_BYTES);
        if (from >= end)
            return;
        /* One block tends to come right after another. */
        bool is_likely = from == claimed_end;
        if (!is_likely)
            scanner->address = memory->next_resident(memory->context, from, end);
        uint64_t size = MIN(is_likely ? memory->page_size : WINDOW_BYTES, end - scanner->address);
        scanner->budget -= MIN(scanner->budget, scanner->address + size - from);
        if (size && scan_window(scanner, size, run_end))
            claimed_end = scanner->address;
    }
}

void scan_pages(const struct scan *scan, scan_visitor *visit, void *context)
{
    AUTO_FREE char *window = mem_alloc(WINDOW_BYTES, 1);
    struct scanner scanner = {scan, visit, context, window, .budget = MAX_SCANNED_BYTES};
    const struct mapping *run_last = NULL, *last = NULL;
    if (scan->maps->mappings.count)
        last = &scan->maps->mappings.items[scan->maps->mappings.count - 1];
    VEC_FOREACH (mapping, &scan->maps->mappings) {
        if (!is_anonymous(mapping) || !mapping->writable)
            continue;
        /* madvise() or mprotect() on a part of a block splits its mapping. */
        if (!run_last || run_last < mapping)
            run_last = mapping;
        while (run_last < last && run_last[1].start == run_last->end && is_anonymous(run_last + 1))
            run_last++;
        scan_mapping(&scanner, mapping, run_last->end);
    }
}

struct block_search {
    struct mapped_blocks *blocks;
    uint64_t page_size;
};

static uint64_t claim_block(void *context, uint64_t address, uint64_t end,
                            const struct malloc_chunk *chunk)
{
    struct block_search *search = context;
    /* Newer releases leave the header out of the size. */
    uint64_t size = chunk_size(chunk->head);
    if (size % search->page_size)
        size += CHUNK_HEADER_BYTES;
    if (chunk->previous_size || chunk->head % CHUNK_ALIGNMENT != CHUNK_IS_MAPPED || !size ||
        size % search->page_size || size > end - address)
        return 0;
    if (search->blocks->found.count == MAX_BLOCKS)
        return SCAN_DONE;
    VEC_PUSH(&search->blocks->found,
             (struct mapped_block){address, size, {chunk->data[0], chunk->data[1]}});
    search->blocks->bytes += size;
    return size;
}

void scan_mapped_blocks(struct scan scan, uint64_t expected, struct mapped_blocks *blocks)
{
    struct block_search search = {blocks, scan.memory->page_size};
    blocks->found.count = blocks->bytes = 0;
    for (int round = 0; round < 2 && blocks->found.count < expected; round++) {
        blocks->found.count = blocks->bytes = 0;
        scan.is_thorough = round > 0;
        scan_pages(&scan, claim_block, &search);
    }
}

void mapped_blocks_keep_likely(struct mapped_blocks *blocks, const struct maps *maps)
{
    size_t count = blocks->found.count;
    uint64_t previous_end = 0;
    blocks->found.count = blocks->bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct mapped_block block = blocks->found.items[i];
        const struct mapping *mapping = maps_find(maps, block.start);
        uint64_t end = block.start + block.size;
        if (block.start == previous_end ||
            (i + 1 < count && blocks->found.items[i + 1].start == end) ||
            (mapping && (mapping->start == block.start || mapping->end == end))) {
            blocks->found.items[blocks->found.count++] = block;
            blocks->bytes += block.size;
        }
        previous_end = end;
    }
}
