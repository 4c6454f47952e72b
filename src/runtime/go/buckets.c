/*
 * A bucket has four sets of counts. Allocations and frees are first entered in the last three, by
 * the collector's cycle. Once a collection has swept all that was garbage at its start, its set is
 * added to the first. So only the first tells what is live, and it lags by one or two collections.
 */
#include "runtime/go/buckets.h"

#include "util/macros.h"

#define MEMORY_BUCKET 1
#define SETS 4
#define MAX_OBJECT_BYTES (UINT64_C(1) << 48)
#define MAX_SAMPLES (UINT64_C(1) << 48)

/**
 * What is allocated while the collector marks survives it. The pacer plans for a third of a cycle's
 * at most, but a collector that is short of a core overshoots its goal.
 */
#define CYCLES_PER_MARKING 2

/** The words of one set. The bytes are the counts times the size, and went in Go 1.27. */
enum {
    ALLOCATIONS,
    FREES,
    WORDS_WITHOUT_BYTES,
    ALLOCATED_BYTES = WORDS_WITHOUT_BYTES,
    FREED_BYTES,
    WORDS_WITH_BYTES,
};

bool go_bucket_is_valid(const struct go_bucket *bucket)
{
    return bucket->type == MEMORY_BUCKET && bucket->depth <= GO_BUCKET_MAX_DEPTH && bucket->size &&
           bucket->size < MAX_OBJECT_BYTES;
}

size_t go_counts_guess_words(const uint64_t *words, uint64_t size)
{
    bool has_bytes = true, has_any = false;
    for (const uint64_t *set = words; set < words + GO_COUNTS_MAX_WORDS; set += WORDS_WITH_BYTES) {
        has_bytes &= set[ALLOCATED_BYTES] == set[ALLOCATIONS] * size &&
                     set[FREED_BYTES] == set[FREES] * size;
        has_any |= set[ALLOCATIONS] != 0;
    }
    return !has_bytes ? SETS * WORDS_WITHOUT_BYTES : has_any ? SETS * WORDS_WITH_BYTES : 0;
}

bool go_counts_parse(const uint64_t *words, size_t count, struct go_counts *counts_ret)
{
    *counts_ret = (struct go_counts){.judged = words[ALLOCATIONS], .freed = words[FREES]};
    for (size_t set = 0; set < SETS; set++) {
        uint64_t allocations = words[set * (count / SETS) + ALLOCATIONS];
        if (allocations > MAX_SAMPLES)
            return false;
        counts_ret->allocated += allocations;
        if (set)
            counts_ret->per_cycle = MAX(counts_ret->per_cycle, allocations);
    }
    return counts_ret->freed <= counts_ret->judged;
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

uint64_t go_counts_kept(const struct go_counts *start, const struct go_counts *now)
{
    /* A bucket does not say which objects were freed, so only its net growth is certain. */
    uint64_t growth = excess(now->judged - now->freed, start->judged - start->freed);
    /* Garbage that has yet to be found out would put the blame on a site that frees all. */
    uint64_t doubtful = MIN(excess(now->freed, start->freed), now->per_cycle / CYCLES_PER_MARKING);
    return MIN(excess(growth, doubtful), excess(now->judged, start->allocated));
}
