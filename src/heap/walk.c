#include "heap/walk.h"

#define WINDOW_BYTES (128 * KIB)
/* After a chunk this large the next is likely to be large too, so that one page is enough. */
#define LARGE_CHUNK_BYTES (32 * KIB)
#define CHAIN_LENGTH 8
#define REREADS 2
#define MAX_FENCEPOSTS 3
/* How far a top may have grown beyond the end that we know. */
#define MAX_OVERHANG (256 * MIB)

/* Reads outside the window's steady advance are rationed, which bounds the cost of bad data. */
#define INITIAL_SPARE_READS 8192
#define BYTES_PER_SPARE_READ (32 * KIB)

struct walker {
    const struct page_source *memory;
    struct census *census;
    range_list *gaps;
    struct heap_progress *progress;

    struct chunk_span span;
    uint64_t limit;      /* the top, or a heap's last header, or else the end */
    uint64_t wrong_bits; /* that no head in the span has */
    uint64_t live_bits;  /* that the head of each live chunk has */
    uint64_t counted;    /* the address up to which progress has been reported */
    uint64_t spare_reads;
    bool met_lost_page;

    uint64_t window_start, window_places; /* a chunk can be seen at this many addresses */
    uint64_t window[WINDOW_BYTES / sizeof(uint64_t)];
};

struct walker *walker_new(const struct page_source *memory, struct census *census, range_list *gaps,
                          struct heap_progress *progress)
{
    struct walker *walker = MEM_NEW(struct walker);
    walker->memory = memory;
    walker->census = census;
    walker->gaps = gaps;
    walker->progress = progress;
    walker->spare_reads = INITIAL_SPARE_READS;
    return walker;
}

void walker_free(struct walker *walker)
{
    free(walker);
}

static void begin_span(struct walker *walker, const struct chunk_span *span)
{
    bool is_heap = span->kind == SPAN_HEAP;
    walker->span = *span;
    walker->limit = span->top ?: span->end - (is_heap ? CHUNK_HEADER_BYTES : 0);
    walker->wrong_bits = CHUNK_IS_MAPPED | CHUNK_ALIGNMENT / 2 | (is_heap ? 0 : CHUNK_NOT_MAIN);
    walker->live_bits = is_heap ? CHUNK_NOT_MAIN : 0;
    walker->counted = span->start;
    walker->window_places = 0;
}

static bool count_progress(struct walker *walker, uint64_t address)
{
    uint64_t bytes = address > walker->counted ? address - walker->counted : 0;
    walker->counted += bytes;
    walker->spare_reads += MIN(bytes, WINDOW_BYTES) / BYTES_PER_SPARE_READ;
    return heap_progress_advance(walker->progress, bytes);
}

/** After giving up the window holds zeros, which end the walk as any tear would. */
static RARE void load_window(struct walker *walker, uint64_t address, bool is_brief)
{
    uint64_t page_size = walker->memory->page_size;
    uint64_t wanted = is_brief ? page_size - address % page_size : walker->limit - address;
    size_t size = MIN(MAX(wanted, sizeof(struct malloc_chunk)), WINDOW_BYTES);
    if (count_progress(walker, address))
        walker->met_lost_page |= walker->memory->read(walker->memory->context, address,
                                                      walker->window, size) == PAGE_LOST;
    else
        memset(walker->window, 0, size);
    walker->window_start = address;
    walker->window_places = size - sizeof(struct malloc_chunk) + 1;
}

static inline bool is_in_window(const struct walker *walker, uint64_t address)
{
    return address - walker->window_start < walker->window_places;
}

/** @address is at most the limit. */
static inline struct malloc_chunk view(struct walker *walker, uint64_t address, bool is_brief)
{
    if (!is_in_window(walker, address))
        load_window(walker, address, is_brief);
    struct malloc_chunk chunk;
    memcpy(&chunk, (const char *)walker->window + (address - walker->window_start), sizeof(chunk));
    return chunk;
}

static bool take_spare_read(struct walker *walker)
{
    return walker->spare_reads && walker->spare_reads--;
}

/** Like view(), but leaves the window where it is. Gives zeros if it cannot be afforded. */
static struct malloc_chunk peek(struct walker *walker, uint64_t address)
{
    struct malloc_chunk chunk = {0};
    if (is_in_window(walker, address))
        return view(walker, address, true);
    if (take_spare_read(walker))
        page_source_read(walker->memory, address, &chunk, sizeof(chunk));
    return chunk;
}

/** Whether a chunk with @head at @address, which is below the limit, stays below it too. */
static inline bool fits(const struct walker *walker, uint64_t address, uint64_t head)
{
    return !(head & walker->wrong_bits) && chunk_size(head) >= CHUNK_MIN_BYTES &&
           chunk_size(head) <= walker->limit - address;
}

/** Whether @next agrees that a chunk with @head comes before it. */
static inline bool follows(const struct walker *walker, uint64_t head,
                           const struct malloc_chunk *next)
{
    if (next->head & walker->wrong_bits || next->head < CHUNK_HEADER_BYTES ||
        next->head > walker->span.end - walker->span.start + MAX_OVERHANG)
        return false;
    return next->head & CHUNK_PREVIOUS_IN_USE ? (head & walker->live_bits) == walker->live_bits
                                              : next->previous_size == chunk_size(head);
}

/** When an arena moves on to other memory, it closes the old with headers that have no block. */
static uint64_t skip_fenceposts(struct walker *walker, uint64_t address, uint64_t head)
{
    if (head & walker->wrong_bits || chunk_size(head) != CHUNK_HEADER_BYTES)
        return 0;
    if (walker->span.kind == SPAN_HEAP)
        return !walker->span.top && address + CHUNK_HEADER_BYTES == walker->limit ? walker->limit
                                                                                  : 0;
    uint64_t end = roundup(address + 1, walker->memory->page_size);
    uint64_t count = (end - address) / CHUNK_HEADER_BYTES;
    return count >= 2 && count <= MAX_FENCEPOSTS && end <= walker->limit &&
                   peek(walker, end - CHUNK_HEADER_BYTES).head ==
                       (CHUNK_HEADER_BYTES | CHUNK_PREVIOUS_IN_USE)
               ? end
               : 0;
}

static bool starts_chain(struct walker *walker, uint64_t address, uint64_t head)
{
    for (int length = 0; length < CHAIN_LENGTH; length++) {
        if (!fits(walker, address, head))
            return length && skip_fenceposts(walker, address, head);
        address += chunk_size(head);
        if (address == walker->limit)
            return walker->span.top || walker->span.kind == SPAN_HEAP;
        struct malloc_chunk next = peek(walker, address);
        if (!follows(walker, head, &next))
            return false;
        head = next.head;
    }
    return true;
}

/** The first address from @address on where the walk can resume, or the limit. */
static uint64_t find_chain(struct walker *walker, uint64_t address)
{
    const struct page_source *memory = walker->memory;
    for (; address < walker->limit && !walker->progress->has_given_up; address += CHUNK_ALIGNMENT) {
        uint64_t head = view(walker, address, false).head;
        if (fits(walker, address, head) && starts_chain(walker, address, head))
            return address;
        if (!head && !is_in_window(walker, address + CHUNK_ALIGNMENT)) {
            uint64_t page = (address + CHUNK_ALIGNMENT) & -memory->page_size;
            uint64_t resident = memory->next_resident(memory->context, page,
                                                      roundup(walker->limit, memory->page_size));
            address = MAX(address, resident - CHUNK_ALIGNMENT);
        }
    }
    return walker->limit;
}

/**
 * Count the live chunks from @address on that have @head and are followed by another such, as far
 * as the window goes, and return where that ends. Knowing the size, the loop need not wait for
 * each.
 */
static uint64_t walk_equals(struct walker *walker, uint64_t address, uint64_t head,
                            struct fast_tally *tally)
{
    struct census *census = walker->census;
    const uint64_t size = chunk_size(head);
    const uint64_t end = MIN(walker->window_start + walker->window_places, walker->limit);
    const char *at = (const char *)walker->window + (address - walker->window_start);
    int64_t count = 0;
    for (; address + size < end; address += size, at += size, count++) {
        struct malloc_chunk chunk;
        uint64_t next_head;
        memcpy(&chunk, at, sizeof(chunk));
        memcpy(&next_head, at + size + offsetof(struct malloc_chunk, head), sizeof(next_head));
        if (next_head != head)
            break;
        census_add_type(census, address, size, chunk.data[0], chunk.data[1]);
        fast_tally_add(tally, address, &chunk);
    }
    if (count)
        census_adjust(census, size, count);
    return address;
}

/** Count chunks from @address on for as long as they are ordinary, and return where that ends. */
static uint64_t walk_run(struct walker *walker, uint64_t address, struct fast_tally *tally,
                         uint64_t *free_bytes)
{
    struct census *census = walker->census;
    struct malloc_chunk chunk = view(walker, address, false);
    while (fits(walker, address, chunk.head)) {
        uint64_t size = chunk_size(chunk.head);
        bool is_last = address + size == walker->limit;
        if (is_last && !walker->span.top)
            break;
        /* The chunk before the top is never free, but the top may have moved since we read it. */
        struct malloc_chunk next = {.head = CHUNK_PREVIOUS_IN_USE};
        if (!is_last) {
            next = view(walker, address + size, size >= LARGE_CHUNK_BYTES);
            if (!follows(walker, chunk.head, &next))
                break;
        }
        if (next.head & CHUNK_PREVIOUS_IN_USE) {
            census_add(census, address, size, chunk.data[0], chunk.data[1]);
            fast_tally_add(tally, address, &chunk);
        } else {
            *free_bytes += size;
        }
        address += size;
        if (next.head == chunk.head && next.head & CHUNK_PREVIOUS_IN_USE) {
            address = walk_equals(walker, address, chunk.head, tally);
            next = view(walker, address, false);
        }
        chunk = next;
    }
    return address;
}

/** Whether the top has come down to @address, and grown or shrunk, since the arena was read. */
static bool is_new_top(const struct walker *walker, uint64_t address, uint64_t head)
{
    uint64_t size = chunk_size(head);
    return walker->span.top && (head & (CHUNK_ALIGNMENT - 1)) == CHUNK_PREVIOUS_IN_USE &&
           size > walker->limit - address && size < walker->span.end - address + MAX_OVERHANG &&
           (address + size) % walker->memory->page_size == 0;
}

/** What was left of a heap's top, if that was too little for a free chunk beside a fencepost. */
static bool is_heap_remnant(const struct walker *walker, uint64_t address, uint64_t head)
{
    return walker->span.kind == SPAN_HEAP && !walker->span.top &&
           address + CHUNK_MIN_BYTES == walker->limit && chunk_size(head) == CHUNK_MIN_BYTES;
}

/** Skip what lies between fenceposts, which end at @start, and the arena's next chunks. */
static uint64_t skip_gap(struct walker *walker, uint64_t start, struct walk_result *result)
{
    walker->met_lost_page = false;
    uint64_t end = find_chain(walker, start);
    if (walker->met_lost_page || walker->progress->has_given_up)
        result->unwalked_bytes += end - start;
    else
        ranges_add(walker->gaps, start, end, 0);
    return end;
}

struct walk_result walker_walk(struct walker *walker, const struct chunk_span *span,
                               struct fast_tally *tally)
{
    begin_span(walker, span);
    struct walk_result result = {0};
    uint64_t address = span->start, torn_at = 0;
    for (int rereads = 0; address < walker->limit;) {
        address = walk_run(walker, address, tally, &result.free_bytes);
        if (address == walker->limit)
            break;
        /* The run may have moved the window on, and to move it back each time would cost dearly. */
        uint64_t head = peek(walker, address).head;
        uint64_t fence_end = skip_fenceposts(walker, address, head);
        rereads = address == torn_at ? rereads + 1 : 0;
        torn_at = address;
        if (fence_end && span->kind != SPAN_SBRK) {
            address = fence_end;
            break;
        }
        if (fence_end) {
            address = skip_gap(walker, fence_end, &result);
        } else if (is_heap_remnant(walker, address, head)) {
            address = walker->limit;
        } else if (is_new_top(walker, address, head)) {
            result.free_bytes += walker->limit - address;
            address = walker->limit;
        } else if (rereads < REREADS && take_spare_read(walker)) {
            load_window(walker, address, true);
        } else {
            /* With no reads to spare, what lies before the window is given up. */
            uint64_t from = address + CHUNK_ALIGNMENT;
            uint64_t resumed = find_chain(
                walker, take_spare_read(walker) ? from : MAX(from, walker->window_start));
            result.unwalked_bytes += resumed - address;
            address = resumed;
        }
    }
    count_progress(walker, address);
    result.end = address;
    return result;
}

bool walker_finds_chunks(struct walker *walker, const struct chunk_span *span)
{
    begin_span(walker, span);
    return span->start == span->top ||
           starts_chain(walker, span->start, peek(walker, span->start).head);
}
