#include "modules/displaced.h"

#include "util/search.h"
#include "util/text.h"

/* A look takes a few microseconds. */
#define LOOKS_AT_NEW 1024
#define LOOKS_AT_OLD 64

/* From a header to the code. Segments may be aligned to huge pages, with holes between them. */
#define MAX_MAPPINGS_BACK 6
#define MAX_HOLE_BYTES (4 * MIB)

#define MAX_SCANNED_BYTES (64 * MIB) /* behind a binary, for the next in the same mapping */

struct searcher {
    const struct displaced_search *search;
    const struct mapping *first, *end;
    uint64_t page_size;
    int looks_left;
    bool is_done;
};

static bool is_taken(const struct searcher *searcher, uint64_t address)
{
    return searcher->search->is_taken(searcher->search->context, address, address + 1);
}

static void try_address(struct searcher *searcher, uint64_t address)
{
    const struct displaced_search *search = searcher->search;
    struct mapped_binary binary;
    if (!searcher->is_done && mapped_binary_read_displaced(search->view, address, &binary) &&
        !search->is_taken(search->context, binary.start, binary.end))
        searcher->is_done = !search->take(search->context, &binary);
}

static bool is_stray_code(const struct searcher *searcher, const struct mapping *mapping)
{
    if (!mapping->executable || !mapping->readable)
        return false;
    bool is_kernels = mapping->path[0] == '[' && !text_starts_with(mapping->path, "[anon") &&
                      strcmp(mapping->path, "[heap]") != 0;
    return !is_kernels && !(is_taken(searcher, mapping->start) &&
                            is_taken(searcher, mapping->end - searcher->page_size));
}

static bool is_named_file(const struct mapping *mapping)
{
    return mapping->inode && !mapping->deleted;
}

/** Whether the file of @header is mapped again at @code, or soon after it. */
static bool file_goes_on(const struct searcher *searcher, const struct mapping *header,
                         const struct mapping *code)
{
    for (const struct mapping *next = code; next < MIN(searcher->end, code + MAX_MAPPINGS_BACK);
         next++) {
        if (next->inode == header->inode && next->device == header->device)
            return true;
    }
    return false;
}

/** Whether @header is read-only, and the part of the same file just before @code. */
static bool precedes_in_file(const struct mapping *header, const struct mapping *code)
{
    return header + 1 == code && header->inode && header->inode == code->inode &&
           header->device == code->device && !header->writable && !header->executable &&
           code->offset - header->offset <= code->start - header->start;
}

/**
 * Reading a device could have effects, and reading a hole in shared memory would fill it. So a page
 * is read only if it is resident, or of a file that seems to be a binary's.
 */
static bool may_read(const struct searcher *searcher, const struct mapping *header,
                     const struct mapping *code)
{
    if (!header->readable)
        return false;
    if (is_named_file(header))
        return file_goes_on(searcher, header, code) ||
               (!header->offset && !text_starts_with(header->path, "/dev/") && header + 1 == code &&
                header->end == code->start && !is_named_file(code));
    return precedes_in_file(header, code) ||
           pages_state(searcher->search->view->pages, header->start) == PAGE_RESIDENT;
}

/** The kernel joins anonymous mappings that are alike, so one may hold several binaries. */
static void scan_mapping(struct searcher *searcher, const struct mapping *code)
{
    struct page_source *pages = &searcher->search->view->pages->source;
    uint64_t address = code->start, skipped_to = address;
    for (; address < code->end && searcher->looks_left > 0; address += searcher->page_size) {
        if (is_taken(searcher, address)) {
            skipped_to = address;
            continue;
        }
        uint64_t end = MIN(code->end, skipped_to + MAX_SCANNED_BYTES);
        address = pages->next_resident(pages->context, address, end);
        if (address >= end)
            return;
        searcher->looks_left--;
        try_address(searcher, address);
    }
}

/** Whether the mapping before @mapping could be of the same binary. */
static bool may_go_back(const struct searcher *searcher, const struct mapping *mapping)
{
    if (mapping == searcher->first || is_taken(searcher, mapping->start))
        return false;
    const struct mapping *before = mapping - 1;
    /* Code before it has had its own turn, unless both are parts of one moved segment. */
    return mapping->start - before->end <= (before->executable ? 0 : MAX_HOLE_BYTES) &&
           !is_taken(searcher, before->start);
}

static void examine(struct searcher *searcher, const struct mapping *code)
{
    const struct mapping *header = code;
    while (code - header < MAX_MAPPINGS_BACK && may_go_back(searcher, header))
        header--;
    /* From the front, since lld's segments share pages, and a later one may repeat the header. */
    for (; header <= code; header++) {
        searcher->looks_left--;
        if (!is_taken(searcher, header->start) && may_read(searcher, header, code))
            try_address(searcher, header->start);
    }
    if (!code->inode && code->end - code->start <= GIB && is_taken(searcher, code->start))
        scan_mapping(searcher, code);
}

static bool was_there(const struct searcher *searcher, const struct mapping *mapping)
{
    const struct mapping *old = maps_find(searcher->search->earlier_maps, mapping->start);
    return old && old->start == mapping->start && old->inode == mapping->inode &&
           old->readable == mapping->readable && old->writable == mapping->writable &&
           old->executable == mapping->executable;
}

/** Of a binary that is being loaded, the code may be there before the data that follows it. */
static bool is_new(const struct searcher *searcher, const struct mapping *code)
{
    return !was_there(searcher, code) ||
           (code + 1 < searcher->end && !was_there(searcher, code + 1));
}

static bool is_near_file(const struct searcher *searcher, const struct mapping *code)
{
    return is_named_file(code) ||
           (code + 1 < searcher->end && is_named_file(code + 1) && code[1].offset);
}

static void examine_new(struct searcher *searcher, bool near_file)
{
    searcher->looks_left = LOOKS_AT_NEW;
    for (const struct mapping *code = searcher->first;
         code < searcher->end && searcher->looks_left > 0 && !searcher->is_done; code++) {
        if (code->executable && is_near_file(searcher, code) == near_file &&
            is_new(searcher, code) && is_stray_code(searcher, code))
            examine(searcher, code);
    }
}

/** Memory may be filled long after it was mapped, and a crowd of new mappings is not seen whole. */
static void examine_in_turn(struct searcher *searcher)
{
    size_t count = searcher->end - searcher->first;
    size_t next = COUNT_UP_TO(searcher->first, count, start, *searcher->search->turn);
    searcher->looks_left = LOOKS_AT_OLD;
    for (size_t i = 0; i < count && searcher->looks_left > 0 && !searcher->is_done; i++) {
        const struct mapping *code = &searcher->first[(next + i) % count];
        if (!is_stray_code(searcher, code))
            continue;
        *searcher->search->turn = code->start;
        examine(searcher, code);
    }
}

void displaced_search_run(const struct displaced_search *search, const uint64_t *likely,
                          size_t count)
{
    const struct maps *maps = search->view->maps;
    if (!maps->mappings.count)
        return;
    struct searcher searcher = {search, maps->mappings.items,
                                maps->mappings.items + maps->mappings.count,
                                .page_size = search->view->pages->source.page_size};
    for (size_t i = 0; i < count; i++) {
        if (is_taken(&searcher, likely[i]))
            continue;
        const struct mapping *mapping = maps_find(maps, likely[i]);
        if (mapping && (was_there(&searcher, mapping) || may_read(&searcher, mapping, mapping)))
            try_address(&searcher, likely[i]);
    }
    examine_new(&searcher, true);
    examine_new(&searcher, false);
    examine_in_turn(&searcher);
}
