#include "heap/contents.h"

#include "heap/free_lists.h"
#include "heap/scan.h"
#include "heap/walk.h"

/* For reading what changes as we look. */
#define ATTEMPTS 3

struct reading {
    const struct contents_request *request;
    const struct page_source *memory;
    struct heap_contents *contents;
    struct malloc_parameters parameters;
    struct walker *walker;
    struct free_lists lists;
    range_list gaps;
    uint64_t cache_key;
    uint64_t span_budget; /* damaged sizes must not send us through the whole address space */
};

/** One arena, as far as it has been walked. */
struct arena_walk {
    struct reading *reading;
    struct malloc_arena arena;
    uint64_t walked_bytes, free_bytes;
    bool has_top;
    struct fast_tally fast;
};

static void add_range(struct reading *reading, uint64_t start, uint64_t end)
{
    uint64_t page_size = reading->memory->page_size;
    ranges_add(&reading->contents->ranges, start & -page_size, roundup(end, page_size), 0);
}

static uint64_t top_within(const struct malloc_arena *arena, uint64_t start, uint64_t end)
{
    return arena->top >= start && arena->top < end && arena->top % CHUNK_ALIGNMENT == 0 ? arena->top
                                                                                        : 0;
}

/** Walk the chunks of memory that starts at @base, before the first of them. Returns its end. */
static uint64_t walk_span(struct arena_walk *walk, uint64_t base, struct chunk_span span)
{
    struct reading *reading = walk->reading;
    if (span.start + CHUNK_MIN_BYTES > span.end || span.end % CHUNK_ALIGNMENT ||
        (span.kind != SPAN_PIECE && span.end - base > reading->span_budget))
        return base;
    struct walk_result result = walker_walk(reading->walker, &span, &walk->fast);
    bool has_top = result.end == span.top;
    uint64_t end = span.end;
    if (span.kind == SPAN_PIECE) {
        struct malloc_chunk top = {0};
        if (has_top)
            page_source_read(reading->memory, span.top, &top, CHUNK_HEADER_BYTES);
        end = result.end + MIN(chunk_size(top.head), span.end - result.end);
    }
    reading->span_budget -= MIN(reading->span_budget, end - base);
    walk->walked_bytes += end - base - result.unwalked_bytes;
    walk->free_bytes += result.free_bytes + (has_top ? end - span.top : 0);
    walk->has_top |= has_top;
    return end;
}

static void walk_heaps(struct arena_walk *walk)
{
    const struct malloc_state *state = walk->reading->request->state;
    struct malloc_arena *arena = &walk->arena, now;
    AUTO_VEC malloc_heap_list heaps = {0};
    bool is_whole = false;
    for (int attempt = 0; attempt < ATTEMPTS && !is_whole; attempt++) {
        if (malloc_read_arena(state, arena->address, &now))
            *arena = now;
        is_whole = malloc_read_heaps(state, arena, &heaps);
    }
    /* Unlike the arena's own count, the sum is of the very sizes that are walked. */
    if (is_whole)
        arena->system_bytes = 0;
    VEC_FOREACH (heap, &heaps) {
        walk->fast.start = MIN(walk->fast.start ?: heap->start, heap->start);
        walk->fast.end = MAX(walk->fast.end, heap->end);
    }
    VEC_FOREACH (heap, &heaps) {
        arena->system_bytes += is_whole ? heap->end - heap->start : 0;
        walk_span(walk, heap->start,
                  (struct chunk_span){SPAN_HEAP, heap->first_chunk, heap->end,
                                      top_within(arena, heap->first_chunk, heap->end)});
        add_range(walk->reading, heap->start, heap->mapped_end);
    }
}

static void walk_sbrk(struct arena_walk *walk)
{
    struct reading *reading = walk->reading;
    struct malloc_arena *arena = &walk->arena, now;
    uint64_t base = reading->parameters.sbrk_base, top = 0;
    for (int attempt = 0; attempt < ATTEMPTS && !top; attempt++) {
        if (malloc_read_arena(reading->request->state, arena->address, &now))
            *arena = now;
        top = top_within(arena, base, base + arena->system_bytes);
    }
    if (!base || !top)
        return;
    walk->fast.start = base;
    walk->fast.end = top;
    uint64_t end = walk_span(walk, base,
                             (struct chunk_span){SPAN_SBRK, roundup(base, CHUNK_ALIGNMENT),
                                                 base + arena->system_bytes, top});
    VEC_FOREACH (gap, &reading->gaps) {
        add_range(reading, base, gap->start);
        base = gap->end;
    }
    add_range(reading, base, end);
}

static uint64_t walk_piece(struct arena_walk *walk, uint64_t base, uint64_t end)
{
    uint64_t start = roundup(base, CHUNK_ALIGNMENT);
    struct chunk_span span = {SPAN_PIECE, start, end, top_within(&walk->arena, start, end)};
    if (start >= end || !walker_finds_chunks(walk->reading->walker, &span))
        return 0;
    end = walk_span(walk, base, span);
    add_range(walk->reading, base, end);
    return end - base;
}

static uint64_t claim_piece(void *context, uint64_t address, uint64_t end,
                            const struct malloc_chunk *chunk)
{
    struct arena_walk *walk = context;
    if (walk->has_top && walk->walked_bytes >= walk->arena.system_bytes)
        return SCAN_DONE;
    bool is_first_chunk =
        !chunk->previous_size && chunk->head % CHUNK_ALIGNMENT == CHUNK_PREVIOUS_IN_USE;
    return is_first_chunk ? walk_piece(walk, address, end) : 0;
}

/** Nothing links the pieces of a main arena that is not contiguous. */
static void walk_pieces(struct arena_walk *walk)
{
    struct reading *reading = walk->reading;
    const struct contents_request *request = reading->request;
    struct malloc_arena now;
    if (malloc_read_arena(request->state, walk->arena.address, &now))
        walk->arena = now;
    const struct maps *maps = request->read_maps(request->maps_context);

    /* In a static program the first piece does not start on a page. */
    uint64_t base = reading->parameters.sbrk_base;
    const struct mapping *first = maps_find(maps, base);
    if (first && base % reading->memory->page_size)
        walk_piece(walk, base, first->end);

    AUTO_VEC range_list known = {0};
    VEC_APPEND(&known, reading->contents->ranges.items, reading->contents->ranges.count);
    ranges_sort(&known);
    scan_pages(&(struct scan){reading->memory, maps, &known, request->progress, true}, claim_piece,
               walk);
}

static struct heap_arena read_arena(struct reading *reading, const struct malloc_arena *arena)
{
    struct arena_walk walk = {
        .reading = reading, .arena = *arena, .fast.cache_key = reading->cache_key};
    if (!arena->is_main)
        walk_heaps(&walk);
    else if (arena->is_contiguous)
        walk_sbrk(&walk);
    else if (arena->system_bytes)
        walk_pieces(&walk);
    walk.free_bytes += free_lists_take_fast_bins(&reading->lists, reading->request->state,
                                                 &walk.arena, &walk.fast);

    int64_t system = (int64_t)walk.arena.system_bytes;
    int64_t walked = (int64_t)MIN(walk.walked_bytes, walk.arena.system_bytes);
    int64_t free_bytes = (int64_t)MIN(walk.free_bytes, (uint64_t)walked);
    return (struct heap_arena){
        .address = arena->address,
        .is_main = arena->is_main,
        .figures = {system, walked - free_bytes, free_bytes, system - walked},
    };
}

/** Replace @known with where the arenas are now: they may have grown since they were walked. */
static void locate_arenas(const struct reading *reading, range_list *known)
{
    const struct malloc_state *state = reading->request->state;
    AUTO_VEC malloc_arena_list arenas = {0};
    AUTO_VEC malloc_heap_list heaps = {0};
    known->count = 0;
    VEC_APPEND(known, reading->contents->ranges.items, reading->contents->ranges.count);
    malloc_read_arenas(state, &arenas);
    VEC_FOREACH (arena, &arenas) {
        uint64_t base = reading->parameters.sbrk_base;
        heaps.count = 0;
        if (!arena->is_main)
            malloc_read_heaps(state, arena, &heaps);
        else if (arena->is_contiguous && base)
            ranges_add(known, base, base + arena->system_bytes, 0);
        VEC_FOREACH (heap, &heaps)
            ranges_add(known, heap->start, heap->mapped_end, 0);
    }
    ranges_sort(known);
}

static bool could_be_all(const struct mapped_blocks *blocks,
                         const struct malloc_parameters *counted)
{
    return blocks->bytes <= counted->mapped_bytes && blocks->found.count <= counted->mapped_count;
}

/**
 * Data can look like the header of a mapped block. If more are found than malloc counts, and not
 * because they come and go, only those in likely places are believed, or else none.
 */
static void read_mapped_blocks(struct reading *reading, struct mapped_blocks *blocks)
{
    const struct contents_request *request = reading->request;
    struct malloc_parameters *counted = &reading->parameters, after;
    AUTO_VEC range_list known = {0};
    const struct maps *maps = NULL;
    bool has_changed = false;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (!malloc_read_parameters(request->state, &after))
            break;
        *counted = after;
        maps = request->read_maps(request->maps_context);
        if (malloc_read_parameters(request->state, &after))
            has_changed |= after.mapped_bytes != counted->mapped_bytes;
        locate_arenas(reading, &known);
        scan_mapped_blocks((struct scan){reading->memory, maps, &known, request->progress, false},
                           MIN(counted->mapped_count, after.mapped_count), blocks);
        if (could_be_all(blocks, counted))
            return;
        if (malloc_read_parameters(request->state, &after))
            has_changed |= after.mapped_bytes != counted->mapped_bytes;
    }
    if (has_changed) {
        counted->mapped_bytes = MAX(counted->mapped_bytes, blocks->bytes);
        counted->mapped_count = MAX(counted->mapped_count, blocks->found.count);
        return;
    }
    mapped_blocks_keep_likely(blocks, maps);
    if (!could_be_all(blocks, counted))
        blocks->found.count = blocks->bytes = 0;
}

static void count_mapped_blocks(struct reading *reading)
{
    struct heap_contents *contents = reading->contents;
    struct mapped_blocks blocks = {0};
    read_mapped_blocks(reading, &blocks);
    VEC_FOREACH (block, &blocks.found) {
        census_add(reading->request->census, block->start, block->size, block->data[0],
                   block->data[1]);
        add_range(reading, block->start, block->start + block->size);
    }
    contents->mapped_bytes = (int64_t)reading->parameters.mapped_bytes;
    contents->mapped_count = (int64_t)reading->parameters.mapped_count;
    /* Some releases miscount a few bytes at each realloc(). */
    if (blocks.found.count < reading->parameters.mapped_count)
        contents->unfound_bytes = contents->mapped_bytes - (int64_t)blocks.bytes;
    VEC_FREE(&blocks.found);
}

static void take_cache(struct reading *reading, uint64_t block, struct int_map *seen)
{
    struct malloc_cache cache;
    uint64_t unused;
    if (!ranges_find(&reading->contents->ranges, block) || int_map_get(seen, block, &unused))
        return;
    int_map_put(seen, block, 0);
    if (malloc_read_cache(reading->request->state, block, &cache))
        reading->contents->cached_bytes += (int64_t)free_lists_take_cache(&reading->lists, &cache);
}

static uint64_t find_cache_key(const struct contents_request *request)
{
    uint64_t key = 0;
    for (size_t i = 0; i < request->thread_word_count && !key; i++) {
        struct malloc_cache cache;
        if (malloc_read_cache(request->state, request->thread_words[i], &cache))
            key = malloc_read_cache_key(request->state, &cache);
    }
    return key;
}

static void take_caches(struct reading *reading)
{
    AUTO(int_map_free) struct int_map seen = {0};
    for (size_t i = 0; i < reading->request->thread_word_count; i++)
        take_cache(reading, reading->request->thread_words[i], &seen);
    /* Releases that can run without a known thread pointer allocate the main thread's cache first.
     */
    if (!reading->request->thread_word_count)
        take_cache(reading,
                   roundup(reading->parameters.sbrk_base, CHUNK_ALIGNMENT) + CHUNK_HEADER_BYTES,
                   &seen);
}

static uint64_t writable_bytes(const struct maps *maps)
{
    uint64_t bytes = 0;
    VEC_FOREACH (mapping, &maps->mappings)
        bytes += mapping->writable ? mapping->end - mapping->start : 0;
    return bytes;
}

static void read_all(struct reading *reading, const malloc_arena_list *arenas)
{
    struct heap_contents *contents = reading->contents;
    VEC_RESERVE(&contents->arenas, arenas->count);
    contents->arenas.count = arenas->count;
    /* What has to be searched for comes last, when there is least left to search. */
    bool is_scattered = !arenas->items[0].is_contiguous;
    for (size_t i = is_scattered; i < arenas->count; i++)
        contents->arenas.items[i] = read_arena(reading, &arenas->items[i]);
    count_mapped_blocks(reading);
    if (is_scattered)
        contents->arenas.items[0] = read_arena(reading, &arenas->items[0]);
    ranges_sort(&contents->ranges);
    take_caches(reading);

    VEC_FOREACH (arena, &contents->arenas)
        heap_figures_add(&contents->total, &arena->figures);
}

bool heap_contents_read(const struct contents_request *request, struct heap_contents *contents)
{
    const struct page_source *memory = request->state->memory;
    struct reading reading = {
        .request = request,
        .memory = memory,
        .contents = contents,
        .lists = {.memory = memory, .census = request->census, .progress = request->progress},
        .cache_key = find_cache_key(request),
    };
    AUTO_VEC malloc_arena_list arenas = {0};
    if (!malloc_read_arenas(request->state, &arenas) ||
        !malloc_read_parameters(request->state, &reading.parameters))
        return false;
    VEC_FOREACH (arena, &arenas)
        request->progress->total_bytes += arena->system_bytes;
    /* With room for what it may grow by meanwhile. */
    reading.span_budget = 2 * writable_bytes(request->read_maps(request->maps_context)) + GIB;

    AUTO(walker_freep)
    struct walker *walker = walker_new(memory, request->census, &reading.gaps, request->progress);
    reading.walker = walker;
    read_all(&reading, &arenas);
    VEC_FREE(&reading.gaps);

    census_report(request->census, &contents->sizes, &contents->types);
    contents->misses_free_lists = reading.lists.is_cut_short;
    contents->has_broken_lists = reading.lists.has_broken_bins;
    contents->estimates_free_lists = reading.lists.is_estimate;
    contents->misses_types = request->census->misses_types;
    return true;
}

void heap_contents_free(struct heap_contents *contents)
{
    VEC_FREE(&contents->arenas);
    heap_rows_free(&contents->sizes);
    heap_rows_free(&contents->types);
    VEC_FREE(&contents->ranges);
}

double heap_contents_unwalked_share(const struct heap_contents *contents)
{
    int64_t all = contents->total.system_bytes + contents->mapped_bytes;
    return all ? (double)(contents->total.unwalked_bytes + contents->unfound_bytes) / (double)all
               : 0;
}
