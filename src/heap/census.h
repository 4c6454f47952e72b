/* Counts live blocks by their size, and by the C++ type that they start with. */
#pragma once

#include "elf/ranges.h"
#include "libc/malloc_state.h"
#include "util/hash.h"

#define CENSUS_SMALL_SIZES 4096
#define CENSUS_FILTER_BITS 65536
#define CENSUS_FILTER_SHIFT 20

/** The blocks of one size or of one type. */
struct heap_row {
    int64_t size; /* with malloc's overhead; 0 in the row of a type */
    char *name;   /* of a type, or NULL */
    int64_t count, bytes;
    int64_t growth_count, growth_bytes; /* see growth.h */
};

typedef VEC(struct heap_row) heap_row_list;

void heap_rows_free(heap_row_list *rows);

/** Order by size, and then by name. */
int heap_row_compare_keys(const void *left, const void *right);

/** Sort @rows: the most growth first, and then the most bytes. */
void heap_rows_rank(heap_row_list *rows);

/** The name of the type whose objects start with @vtable, which the caller frees, or NULL. */
typedef char *census_namer(void *context, uint64_t vtable);

struct census {
    const struct page_source *memory;
    census_namer *name_type;
    void *namer_context;

    int64_t small_counts[CENSUS_SMALL_SIZES]; /* by size / CHUNK_ALIGNMENT */
    struct int_map large_counts;              /* by size */
    VEC(uint64_t) large_sizes;

    /* A bit for each megabyte, set where a binary may be. It keeps most words from a look-up. */
    uint64_t filter[CENSUS_FILTER_BITS / 64];
    range_list binaries;
    struct int_map vtables; /* to an index in `types`, or HASH_NONE for a word that is none */
    uint64_t last_vtable, last_type;
    heap_row_list types;          /* in pairs: objects, and then arrays of them */
    struct int_map element_sizes; /* by vtable, once an array has shown it */
    uint64_t array_probes;
    bool misses_types; /* there were too many words to look up */
};

/** Both are borrowed. */
struct census *census_new(const struct page_source *memory, census_namer *name_type, void *context);
void census_free(struct census *census);
DEFINE_CLEANUP(struct census *, census_free)

/** Say that there may be vtables between these addresses. */
void census_expect_vtables(struct census *census, uint64_t start, uint64_t end);

/** Change the count of the blocks of @size, as for one that turns out to be on a free list. */
void census_adjust(struct census *census, uint64_t size, int64_t change);

/* The slow parts of census_add(). */
void census_add_object(struct census *census, uint64_t size, uint64_t vtable);
void census_add_array(struct census *census, uint64_t address, uint64_t size, uint64_t length,
                      uint64_t vtable);

static inline bool census_may_be_vtable(const struct census *census, uint64_t word)
{
    uint64_t bit = (word >> CENSUS_FILTER_SHIFT) % CENSUS_FILTER_BITS;
    return census->filter[bit / 64] >> bit % 64 & 1;
}

/** Like census_add(), but leaves the sizes to census_adjust(). */
static inline void census_add_type(struct census *census, uint64_t address, uint64_t size,
                                   uint64_t first, uint64_t second)
{
    /* new[] puts the length before the elements if they have a destructor. */
    if (first > 1 && first <= size / sizeof(second) && census_may_be_vtable(census, second))
        census_add_array(census, address, size, first, second);
    else if (census_may_be_vtable(census, first))
        census_add_object(census, size, first);
}

/** Count the live chunk of @size at @address, whose block starts with the words @first, @second. */
static inline void census_add(struct census *census, uint64_t address, uint64_t size,
                              uint64_t first, uint64_t second)
{
    if (size / CHUNK_ALIGNMENT < CENSUS_SMALL_SIZES)
        census->small_counts[size / CHUNK_ALIGNMENT]++;
    else
        census_adjust(census, size, 1);
    census_add_type(census, address, size, first, second);
}

/** Fill the empty lists, ranked and with each size or name once. */
void census_report(const struct census *census, heap_row_list *sizes, heap_row_list *types);
