/* What has changed between two surveys of one process. */
#pragma once

#include "heap/survey.h"

enum heap_trend {
    TREND_UNKNOWN, /* the heap cannot be read, or too much of it could not be walked */
    TREND_STEADY,
    TREND_GROWING,     /* live blocks grew */
    TREND_FRAGMENTING, /* the heap grew, and mostly by free chunks */
    TREND_SHRINKING,
};

/** Each number is PROFILE_UNKNOWN unless both surveys have it. */
struct heap_growth {
    int64_t duration_ns;
    enum heap_trend trend;
    struct heap_figures figures;
    int64_t mapped_bytes;
    int64_t live_bytes;
    int64_t total_bytes;    /* what the allocator has from the system, mapped blocks included */
    int64_t noise_bytes;    /* how far blocks that come and go could have moved live_bytes */
    int64_t doubtful_bytes; /* the more that either survey could not walk */
    int64_t resident_bytes, swapped_bytes, kinds[MEMORY_KINDS];
};

/**
 * Compare, and note the growth in the arenas, rows and regions of @after too. Rows and regions that
 * have gone get a place there.
 */
struct heap_growth heap_growth_between(const struct heap_survey *before, struct heap_survey *after);

/** Growth of which nothing is known. */
struct heap_growth heap_growth_unknown(void);
