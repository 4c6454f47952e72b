#include "heap/growth.h"

#include <math.h>

#include "profile/unknown.h"

/* A process holds this much more or less from one moment to the next, whatever its sizes say. */
#define LEAST_NOISE_BYTES ((int64_t)(64 * KIB))
/* An arena takes a little more than it needs at a time, and that much is free for a while. */
#define TOP_PAD_BYTES ((int64_t)(128 * KIB))
#define NOISE_DEVIATIONS 4
#define MOVED_BUFFERS 8

static struct heap_figures subtract(struct heap_figures a, struct heap_figures b)
{
    return (struct heap_figures){a.system_bytes - b.system_bytes, a.in_use_bytes - b.in_use_bytes,
                                 a.free_bytes - b.free_bytes, a.unwalked_bytes - b.unwalked_bytes};
}

static void compare_arenas(const struct heap_contents *before, struct heap_contents *after)
{
    AUTO(int_map_free) struct int_map earlier = {0};
    VEC_FOREACH (arena, &before->arenas)
        int_map_put(&earlier, arena->address, (uintptr_t)&arena->figures);
    VEC_FOREACH (arena, &after->arenas) {
        const struct heap_figures *figures = int_map_pointer(&earlier, arena->address);
        arena->growth = figures ? subtract(arena->figures, *figures) : arena->figures;
    }
}

static void compare_rows(const heap_row_list *before, heap_row_list *after)
{
    VEC_SORT(after, heap_row_compare_keys);
    VEC_FOREACH (row, after) {
        row->growth_count = row->count;
        row->growth_bytes = row->bytes;
    }
    size_t sorted = after->count;
    VEC_FOREACH (old, before) {
        struct heap_row *row =
            sorted ? bsearch(old, after->items, sorted, sizeof(*old), heap_row_compare_keys) : NULL;
        if (!row)
            row = VEC_PUSH(after,
                           (struct heap_row){.size = old->size,
                                             .name = old->name ? mem_strdup(old->name) : NULL});
        row->growth_count -= old->count;
        row->growth_bytes -= old->bytes;
    }
    heap_rows_rank(after);
}

/**
 * Where blocks come and go at random, as many sizes gain by chance as lose, so the losses in the
 * ranked @sizes show how far the sum can stray. The largest are left out: a buffer that is moved
 * to a larger block leaves one too.
 */
static int64_t estimate_noise(const heap_row_list *sizes)
{
    double variance = 0;
    for (size_t i = 0; i + MOVED_BUFFERS < sizes->count; i++) {
        double loss = (double)MIN(sizes->items[i].growth_bytes, 0);
        variance += 2 * loss * loss;
    }
    return LEAST_NOISE_BYTES + (int64_t)(NOISE_DEVIATIONS * sqrt(variance));
}

static enum heap_trend find_trend(const struct heap_contents *before,
                                  const struct heap_contents *after,
                                  const struct heap_growth *growth)
{
    int64_t least = growth->noise_bytes + growth->doubtful_bytes, live = growth->live_bytes;
    int64_t freed = growth->figures.free_bytes;
    if (before->misses_free_lists || after->misses_free_lists)
        return TREND_UNKNOWN;
    if (freed > MAX(live, least + TOP_PAD_BYTES * (int64_t)after->arenas.count) &&
        growth->figures.system_bytes > freed / 2)
        return TREND_FRAGMENTING;
    if (llabs(live) > least)
        return live > 0 ? TREND_GROWING : TREND_SHRINKING;
    return growth->doubtful_bytes > growth->noise_bytes ? TREND_UNKNOWN : TREND_STEADY;
}

static void compare_contents(const struct heap_contents *before, struct heap_contents *after,
                             struct heap_growth *growth)
{
    growth->figures = subtract(after->total, before->total);
    growth->mapped_bytes = after->mapped_bytes - before->mapped_bytes;
    growth->live_bytes = heap_contents_live_bytes(after) - heap_contents_live_bytes(before);
    growth->total_bytes = growth->figures.system_bytes + growth->mapped_bytes;
    growth->doubtful_bytes = MAX(before->total.unwalked_bytes, after->total.unwalked_bytes);
    compare_arenas(before, after);
    compare_rows(&before->sizes, &after->sizes);
    compare_rows(&before->types, &after->types);
    /* A busy thread's cache is read at another moment than its chunks. */
    growth->noise_bytes =
        estimate_noise(&after->sizes) + llabs(after->cached_bytes - before->cached_bytes);
    growth->trend = find_trend(before, after, growth);
}

static void compare_regions(const memory_region_list *before, memory_region_list *after)
{
    VEC_FOREACH (region, after)
        region->growth_bytes = region->resident_bytes;
    VEC_FOREACH (region, before) {
        struct memory_region *old = VEC_PUSH(after, *region);
        old->name = region->name ? mem_strdup(region->name) : NULL;
        old->growth_bytes = -region->resident_bytes;
        old->resident_bytes = 0;
    }
    memory_regions_merge(after);
}

struct heap_growth heap_growth_unknown(void)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct heap_growth growth = {
        .duration_ns = unknown,
        .figures = {unknown, unknown, unknown, unknown},
        .mapped_bytes = unknown,
        .live_bytes = unknown,
        .total_bytes = unknown,
        .doubtful_bytes = unknown,
        .noise_bytes = unknown,
        .resident_bytes = unknown,
        .swapped_bytes = unknown,
    };
    for (size_t kind = 0; kind < MEMORY_KINDS; kind++)
        growth.kinds[kind] = unknown;
    return growth;
}

struct heap_growth heap_growth_between(const struct heap_survey *before, struct heap_survey *after)
{
    struct heap_growth growth = heap_growth_unknown();
    growth.duration_ns = after->time_ns - before->time_ns;
    growth.resident_bytes = after->residency.total_bytes - before->residency.total_bytes;
    growth.swapped_bytes = after->residency.swapped_bytes - before->residency.swapped_bytes;
    compare_regions(&before->residency.regions, &after->residency.regions);
    for (size_t kind = 0; kind < MEMORY_KINDS; kind++)
        growth.kinds[kind] = after->residency.bytes[kind] - before->residency.bytes[kind];
    if (profile_known(before->other_system_bytes) && profile_known(after->other_system_bytes))
        growth.total_bytes = after->other_system_bytes - before->other_system_bytes;
    /* A heap that had no part in the process before was empty. */
    if ((before->has_contents || !before->has_glibc) && after->has_contents)
        compare_contents(&before->contents, &after->contents, &growth);
    else if (before->has_contents != after->has_contents)
        growth.kinds[MEMORY_HEAP] = growth.kinds[MEMORY_ANONYMOUS] = PROFILE_UNKNOWN;
    return growth;
}
