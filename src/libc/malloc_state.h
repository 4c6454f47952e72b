/*
 * glibc's malloc in a live process. It has a ring of arenas. The main one grows with sbrk(), and
 * each of the others has a list of mapped heaps. Both are cut into chunks, of which the last, the
 * top, is free. A large block is mapped by itself instead, and only counted.
 *
 * Nothing here takes a lock, so on a busy process two values may not be of the same moment.
 */
#pragma once

#include "libc/malloc_layout.h"
#include "proc/pages.h"

/** The start of a chunk. What malloc() returns is the address of `data`. */
struct malloc_chunk {
    uint64_t previous_size; /* if the chunk before is free */
    uint64_t head;          /* its size, and the flags below */
    uint64_t data[2];
};

#define CHUNK_PREVIOUS_IN_USE 1
#define CHUNK_IS_MAPPED 2
#define CHUNK_NOT_MAIN 4
#define CHUNK_ALIGNMENT UINT64_C(16)
#define CHUNK_HEADER_BYTES UINT64_C(16)
#define CHUNK_MIN_BYTES UINT64_C(32)
#define CHUNK_OVERHEAD 8 /* the block runs on into the next chunk's previous_size */

static inline uint64_t chunk_size(uint64_t head)
{
    return head & ~UINT64_C(7);
}

/** From glibc 2.32 on, the @link in the freed chunk at @address is XORed with its page's number. */
static inline uint64_t chunk_decode_link(uint64_t address, uint64_t link)
{
    return link ^ (address + CHUNK_HEADER_BYTES) >> 12;
}

struct malloc_state {
    const struct page_source *memory;
    const struct malloc_layout *layout;
    uint64_t bias;
};

/** With the one of @layouts by which the ring of arenas closes, or else the first. */
struct malloc_state malloc_state_of(const struct page_source *memory,
                                    const struct malloc_layouts *layouts, uint64_t bias);

struct malloc_parameters {
    uint64_t mapped_count, mapped_bytes;
    uint64_t sbrk_base; /* where the main arena first got memory, or 0 */
};

bool malloc_read_parameters(const struct malloc_state *state,
                            struct malloc_parameters *parameters_ret);

struct malloc_arena {
    uint64_t address, next;
    bool is_main;
    bool is_contiguous; /* false for a main arena once sbrk() has failed it */
    uint64_t top, system_bytes;
    uint64_t fast_bins[MALLOC_FAST_BINS]; /* the first chunk of each, or 0 */
};

typedef VEC(struct malloc_arena) malloc_arena_list;

/** False if the arena at @address is not resident, or makes no sense. */
bool malloc_read_arena(const struct malloc_state *state, uint64_t address,
                       struct malloc_arena *arena_ret);

/** Replace @arenas with all of them, the main one first. False if the ring does not close. */
bool malloc_read_arenas(const struct malloc_state *state, malloc_arena_list *arenas);

/** One of the mappings of an arena other than the main one. */
struct malloc_heap {
    uint64_t start, first_chunk, end;
    uint64_t mapped_end; /* it may have been larger */
};

typedef VEC(struct malloc_heap) malloc_heap_list;

/** Replace @heaps with those of @arena, the one with its top first. False if some are missing. */
bool malloc_read_heaps(const struct malloc_state *state, const struct malloc_arena *arena,
                       malloc_heap_list *heaps);

#define MALLOC_CACHE_MAX_BINS 76

/** The chunks that one thread has freed and keeps for itself: its tcache. */
struct malloc_cache {
    uint64_t bins[MALLOC_CACHE_MAX_BINS]; /* the block in the first chunk of each, or 0 */
};

/** False unless the chunk of @block has the size of such a cache. Its bins are not checked. */
bool malloc_read_cache(const struct malloc_state *state, uint64_t block,
                       struct malloc_cache *cache_ret);

/** What marks the blocks in @cache as such, in their second word. 0 if that is not known. */
uint64_t malloc_read_cache_key(const struct malloc_state *state, const struct malloc_cache *cache);

/** The size of the chunks in fast bin or cache bin @index, or 0 if they are of several sizes. */
uint64_t malloc_bin_size(size_t index);
