#include "libc/malloc_state.h"

#include "util/bytes.h"

#define WORD sizeof(uint64_t)
#define MAX_ARENA_BYTES 0x900
#define MAX_ARENAS 16384
#define MAX_HEAPS 65536
#define MAX_SYSTEM_BYTES (UINT64_C(1) << 46)
#define FLAGS_OFFSET 4
#define FLAG_NOT_CONTIGUOUS 2
#define SMALL_CACHE_BINS 64

/* A heap is aligned to its greatest size, which is another than usual with huge pages. */
#define USUAL_HEAP_BYTES (64 * MIB)
#define MIN_HEAP_BYTES MIB
#define MAX_HEAP_BYTES (4 * GIB)

struct heap_header {
    uint64_t arena, previous, size, mapped_size;
};

bool malloc_read_parameters(const struct malloc_state *state,
                            struct malloc_parameters *parameters_ret)
{
    const struct malloc_layout *layout = state->layout;
    uint8_t copy[8 * WORD];
    uint64_t distance = layout->mapped_bytes - layout->mapped_count;
    if (!page_source_read(state->memory, state->bias + layout->mapped_count, copy,
                          distance + 4 * WORD))
        return false;
    struct bytes count = bytes_from(copy, sizeof(copy), 0);
    uint64_t words[4];
    memcpy(words, copy + distance, sizeof(words));
    /* Old releases have an unused word before sbrk_base, and new ones a small number after it. */
    uint64_t base = words[2] ?: words[3];
    *parameters_ret = (struct malloc_parameters){
        .mapped_count = bytes_unsigned(&count, sizeof(int32_t)),
        .mapped_bytes = words[0],
        .sbrk_base = base >= state->memory->page_size && base < INT64_MAX ? base : 0,
    };
    return words[0] < MAX_SYSTEM_BYTES;
}

bool malloc_read_arena(const struct malloc_state *state, uint64_t address,
                       struct malloc_arena *arena_ret)
{
    const struct malloc_layout *layout = state->layout;
    uint64_t words[MAX_ARENA_BYTES / WORD];
    if (address % WORD || !page_source_read(state->memory, address, words, layout->arena_size))
        return false;
    struct bytes flags = bytes_from(words, WORD, FLAGS_OFFSET);
    *arena_ret = (struct malloc_arena){
        .address = address,
        .next = words[layout->next / WORD],
        .is_main = address == state->bias + layout->main_arena,
        .is_contiguous = !(bytes_unsigned(&flags, sizeof(int32_t)) & FLAG_NOT_CONTIGUOUS),
        .top = words[layout->top / WORD],
        .system_bytes = words[layout->system_bytes / WORD],
    };
    if (layout->fast_bins)
        memcpy(arena_ret->fast_bins, words + layout->fast_bins / WORD,
               sizeof(arena_ret->fast_bins));
    return arena_ret->next && arena_ret->top < INT64_MAX &&
           arena_ret->system_bytes < MAX_SYSTEM_BYTES;
}

bool malloc_read_arenas(const struct malloc_state *state, malloc_arena_list *arenas)
{
    arenas->count = 0;
    uint64_t first = state->bias + state->layout->main_arena, address = first;
    do {
        struct malloc_arena arena;
        /* A damaged ring that misses its start soon comes back to the arena halfway along. */
        if (arenas->count == MAX_ARENAS ||
            (arenas->count && arenas->items[arenas->count / 2].address == address) ||
            !malloc_read_arena(state, address, &arena))
            return false;
        address = VEC_PUSH(arenas, arena)->next;
    } while (address != first);
    return true;
}

struct malloc_state malloc_state_of(const struct page_source *memory,
                                    const struct malloc_layouts *layouts, uint64_t bias)
{
    AUTO_VEC malloc_arena_list arenas = {0};
    for (size_t i = 0; layouts->count > 1 && i < layouts->count; i++) {
        struct malloc_state state = {memory, &layouts->items[i], bias};
        if (malloc_read_arenas(&state, &arenas))
            return state;
    }
    return (struct malloc_state){memory, layouts->items, bias};
}

static bool read_heap_header(const struct malloc_state *state, const struct malloc_arena *arena,
                             uint64_t address, struct heap_header *header_ret)
{
    return address % MIN_HEAP_BYTES == 0 && address < INT64_MAX &&
           page_source_read(state->memory, address, header_ret, sizeof(*header_ret)) &&
           header_ret->arena == arena->address && header_ret->size >= state->memory->page_size &&
           header_ret->size <= MAX_HEAP_BYTES && header_ret->mapped_size <= MAX_HEAP_BYTES;
}

/** The start of the heap that holds the top of @arena if heaps have that @alignment, or 0. */
static uint64_t try_alignment(const struct malloc_state *state, const struct malloc_arena *arena,
                              uint64_t alignment)
{
    struct heap_header header;
    uint64_t start = arena->top & -alignment;
    return read_heap_header(state, arena, start, &header) && arena->top - start < header.size
               ? start
               : 0;
}

bool malloc_read_heaps(const struct malloc_state *state, const struct malloc_arena *arena,
                       malloc_heap_list *heaps)
{
    uint64_t start = try_alignment(state, arena, USUAL_HEAP_BYTES);
    for (uint64_t bytes = MIN_HEAP_BYTES; !start && bytes <= MAX_HEAP_BYTES; bytes *= 2)
        start = try_alignment(state, arena, bytes);

    /* The arena itself follows the header of its first heap, and so shows how large that is. */
    uint64_t header_bytes = arena->address % state->memory->page_size, total = 0;
    struct heap_header header;
    for (heaps->count = 0; start && heaps->count < MAX_HEAPS && total < arena->system_bytes &&
                           read_heap_header(state, arena, start, &header);
         start = header.previous) {
        bool is_first = start + header_bytes == arena->address;
        uint64_t used = header_bytes + (is_first ? state->layout->arena_size : 0);
        VEC_PUSH(heaps, (struct malloc_heap){start, start + roundup(used, CHUNK_ALIGNMENT),
                                             start + header.size,
                                             start + MAX(header.size, header.mapped_size)});
        total += header.size;
        if (is_first)
            return true;
    }
    return false;
}

bool malloc_read_cache(const struct malloc_state *state, uint64_t block,
                       struct malloc_cache *cache_ret)
{
    /* A count for each bin, and then the bins. */
    static const struct {
        size_t bins, count_bytes;
    } shapes[] = {{SMALL_CACHE_BINS, 1}, {SMALL_CACHE_BINS, 2}, {MALLOC_CACHE_MAX_BINS, 2}};
    uint64_t head;
    if (block % CHUNK_ALIGNMENT || block < state->memory->page_size ||
        !page_source_read(state->memory, block - WORD, &head, WORD))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        size_t counts = shapes[i].bins * shapes[i].count_bytes, bins = shapes[i].bins * WORD;
        /* A chunk may be somewhat larger than was asked for. */
        if (chunk_size(head) - (counts + bins) <= 2 * CHUNK_MIN_BYTES - CHUNK_OVERHEAD) {
            *cache_ret = (struct malloc_cache){0};
            return page_source_read(state->memory, block + counts, cache_ret->bins, bins);
        }
    }
    return false;
}

uint64_t malloc_read_cache_key(const struct malloc_state *state, const struct malloc_cache *cache)
{
    for (size_t i = 0; i < SMALL_CACHE_BINS; i++) {
        struct malloc_chunk chunk;
        if (cache->bins[i] &&
            page_source_read(state->memory, cache->bins[i] - CHUNK_HEADER_BYTES, &chunk,
                             sizeof(chunk)) &&
            chunk_size(chunk.head) == malloc_bin_size(i))
            return chunk.data[1];
    }
    return 0;
}

uint64_t malloc_bin_size(size_t index)
{
    return index < SMALL_CACHE_BINS ? CHUNK_MIN_BYTES + index * CHUNK_ALIGNMENT : 0;
}
