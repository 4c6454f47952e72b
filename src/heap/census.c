#include "heap/census.h"

#define WORD sizeof(uint64_t)

/* Each of these costs a few system calls. */
#define MAX_VTABLES 131072
#define MAX_ARRAY_PROBES 1000000

void heap_rows_free(heap_row_list *rows)
{
    VEC_FOREACH (row, rows)
        free(row->name);
    VEC_FREE(rows);
}

int heap_row_compare_keys(const void *left, const void *right)
{
    const struct heap_row *a = left, *b = right;
    return a->name && b->name ? strcmp(a->name, b->name) : COMPARE(a->size, b->size);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct heap_row *a = left, *b = right;
    if (a->growth_bytes != b->growth_bytes)
        return COMPARE(b->growth_bytes, a->growth_bytes);
    return COMPARE(b->bytes, a->bytes) ?: heap_row_compare_keys(a, b);
}

void heap_rows_rank(heap_row_list *rows)
{
    VEC_SORT(rows, compare_ranks);
}

struct census *census_new(const struct page_source *memory, census_namer *name_type, void *context)
{
    struct census *census = MEM_NEW(struct census);
    census->memory = memory;
    census->name_type = name_type;
    census->namer_context = context;
    census->last_type = HASH_NONE;
    return census;
}

void census_free(struct census *census)
{
    int_map_free(&census->large_counts);
    VEC_FREE(&census->large_sizes);
    VEC_FREE(&census->binaries);
    int_map_free(&census->vtables);
    int_map_free(&census->element_sizes);
    heap_rows_free(&census->types);
    free(census);
}

void census_expect_vtables(struct census *census, uint64_t start, uint64_t end)
{
    uint64_t first = start >> CENSUS_FILTER_SHIFT, last = (end - 1) >> CENSUS_FILTER_SHIFT;
    for (uint64_t i = first; i <= last && i - first < CENSUS_FILTER_BITS; i++)
        census->filter[i % CENSUS_FILTER_BITS / 64] |= UINT64_C(1) << i % 64;
    ranges_add(&census->binaries, start, end, 0);
    ranges_sort(&census->binaries);
}

void census_adjust(struct census *census, uint64_t size, int64_t change)
{
    if (size / CHUNK_ALIGNMENT < CENSUS_SMALL_SIZES) {
        census->small_counts[size / CHUNK_ALIGNMENT] += change;
        return;
    }
    uint64_t count = 0;
    if (!int_map_get(&census->large_counts, size, &count))
        VEC_PUSH(&census->large_sizes, size);
    int_map_put(&census->large_counts, size, count + (uint64_t)change);
}

static uint64_t learn_type(struct census *census, uint64_t vtable)
{
    if (!ranges_find(&census->binaries, vtable))
        return HASH_NONE;
    if (census->vtables.count == MAX_VTABLES) {
        census->misses_types = true;
        return HASH_NONE;
    }
    char *name = census->name_type(census->namer_context, vtable);
    uint64_t index = name ? census->types.count : HASH_NONE;
    if (name) {
        VEC_PUSH(&census->types, (struct heap_row){.name = name});
        VEC_PUSH(&census->types, (struct heap_row){.name = mem_printf("%s[]", name)});
    }
    int_map_put(&census->vtables, vtable, index);
    return index;
}

/** The row for objects that start with @word, or NULL. That of their arrays follows it. */
static struct heap_row *find_type(struct census *census, uint64_t word)
{
    if (word % WORD)
        return NULL;
    if (word != census->last_vtable) {
        census->last_vtable = word;
        if (!int_map_get(&census->vtables, word, &census->last_type))
            census->last_type = learn_type(census, word);
    }
    return census->last_type == HASH_NONE ? NULL : &census->types.items[census->last_type];
}

void census_add_object(struct census *census, uint64_t size, uint64_t vtable)
{
    struct heap_row *row = find_type(census, vtable);
    if (row) {
        row->count++;
        row->bytes += (int64_t)size;
    }
}

static bool has_word(struct census *census, uint64_t address, uint64_t expected)
{
    uint64_t word;
    if (census->array_probes == MAX_ARRAY_PROBES) {
        census->misses_types = true;
        return false;
    }
    census->array_probes++;
    return page_source_read(census->memory, address, &word, WORD) && word == expected;
}

/** A number and then an object is an array only if that many such objects fill the block. */
static bool is_array(struct census *census, uint64_t address, uint64_t size, uint64_t length,
                     uint64_t vtable)
{
    uint64_t page_size = census->memory->page_size, room = size - CHUNK_OVERHEAD - WORD;
    /* A mapped block is rounded up to pages. */
    uint64_t slack = size % page_size ? CHUNK_MIN_BYTES : page_size + CHUNK_MIN_BYTES;
    uint64_t least = room > slack ? (room - slack) / length : 0, known;
    if (int_map_get(&census->element_sizes, vtable, &known))
        return known >= least && known <= room / length;

    uint64_t elements = address + CHUNK_HEADER_BYTES + WORD;
    for (uint64_t stride = room / length & -WORD; stride && stride >= least; stride -= WORD) {
        if (has_word(census, elements + stride, vtable) &&
            has_word(census, elements + (length - 1) * stride, vtable)) {
            int_map_put(&census->element_sizes, vtable, stride);
            return true;
        }
    }
    return false;
}

void census_add_array(struct census *census, uint64_t address, uint64_t size, uint64_t length,
                      uint64_t vtable)
{
    struct heap_row *row = find_type(census, vtable);
    if (row && is_array(census, address, size, length, vtable)) {
        row[1].count++;
        row[1].bytes += (int64_t)size;
    }
}

static void report_size(heap_row_list *sizes, uint64_t size, int64_t count)
{
    if (count > 0)
        VEC_PUSH(sizes, (struct heap_row){
                            .size = (int64_t)size, .count = count, .bytes = count * (int64_t)size});
}

/** Each library may have a vtable of its own for one type. */
static void report_types(const struct census *census, heap_row_list *types)
{
    AUTO_VEC heap_row_list sorted = {0};
    VEC_APPEND(&sorted, census->types.items, census->types.count);
    VEC_SORT(&sorted, heap_row_compare_keys);
    struct heap_row *last = NULL;
    VEC_FOREACH (row, &sorted) {
        if (!row->count)
            continue;
        if (!last || heap_row_compare_keys(last, row))
            last = VEC_PUSH(types, (struct heap_row){.name = mem_strdup(row->name)});
        last->count += row->count;
        last->bytes += row->bytes;
    }
}

void census_report(const struct census *census, heap_row_list *sizes, heap_row_list *types)
{
    for (size_t i = 0; i < CENSUS_SMALL_SIZES; i++)
        report_size(sizes, i * CHUNK_ALIGNMENT, census->small_counts[i]);
    VEC_FOREACH (size, &census->large_sizes) {
        uint64_t count = 0;
        int_map_get(&census->large_counts, *size, &count);
        report_size(sizes, *size, (int64_t)count);
    }
    report_types(census, types);
    heap_rows_rank(sizes);
    heap_rows_rank(types);
}
