/* What glibc's heap holds: the walks of its arenas, its mapped blocks and its free lists together.
 */
#pragma once

#include "heap/census.h"
#include "heap/progress.h"
#include "proc/maps.h"

/** system = in_use + free + unwalked. As in mallinfo2(), threads' caches are in use. */
struct heap_figures {
    int64_t system_bytes, in_use_bytes, free_bytes, unwalked_bytes;
};

static inline void heap_figures_add(struct heap_figures *sum, const struct heap_figures *more)
{
    sum->system_bytes += more->system_bytes;
    sum->in_use_bytes += more->in_use_bytes;
    sum->free_bytes += more->free_bytes;
    sum->unwalked_bytes += more->unwalked_bytes;
}

struct heap_arena {
    uint64_t address;
    bool is_main;
    struct heap_figures figures;
    struct heap_figures growth; /* see growth.h */
};

struct heap_contents {
    VEC(struct heap_arena) arenas;
    struct heap_figures total;
    int64_t cached_bytes; /* freed, and kept by threads for themselves */
    int64_t mapped_bytes, mapped_count;
    int64_t unfound_bytes; /* of the mapped blocks that are not in the rows */
    bool misses_free_lists, has_broken_lists, estimates_free_lists; /* see free_lists.h */
    bool misses_types;

    heap_row_list sizes, types;
    range_list ranges; /* the addresses that it takes, in whole pages and sorted */
};

struct contents_request {
    const struct malloc_state *state;
    struct census *census;
    struct heap_progress *progress;

    /** The mappings as they are now, or as they last were. Valid until the next call. */
    const struct maps *(*read_maps)(void *context);
    void *maps_context;

    /* Words of threads, any of which may point to a cache. The main thread's may be missing. */
    const uint64_t *thread_words;
    size_t thread_word_count;
};

/** Fill the zeroed @contents. False, leaving it so, if malloc's own variables cannot be read. */
bool heap_contents_read(const struct contents_request *request, struct heap_contents *contents);
void heap_contents_free(struct heap_contents *contents);

/** The bytes that the program has not freed: about the sum of the sizes. */
static inline int64_t heap_contents_live_bytes(const struct heap_contents *contents)
{
    return MAX(contents->total.in_use_bytes - contents->cached_bytes, 0) + contents->mapped_bytes;
}

/** The share of the arenas and the mapped blocks that is missing from the rows, from 0 to 1. */
double heap_contents_unwalked_share(const struct heap_contents *contents);
