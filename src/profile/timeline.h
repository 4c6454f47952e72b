/* A thread's activity over time, in a fixed number of buckets that merge as they fill. */
#pragma once

#include <stdint.h>

#define TIMELINE_BUCKETS 128

enum timeline_series {
    TIMELINE_CPU_NS,
    TIMELINE_ALLOC_BYTES,
    TIMELINE_SERIES_COUNT,
};

/** A zeroed timeline is empty. Bucket 0 begins at the start of the profile. */
struct timeline {
    int64_t bucket_ns;                      /* 20 ms times a power of two, or 0 while empty */
    int64_t *series[TIMELINE_SERIES_COUNT]; /* TIMELINE_BUCKETS amounts, or NULL if all are 0 */
};

/** Spread @amount evenly from @from_ns to @to_ns, both counted from the start of the profile. */
void timeline_add(struct timeline *timeline, enum timeline_series series, int64_t from_ns,
                  int64_t to_ns, int64_t amount);

/** Merge buckets until they reach @end_ns. Timelines that cover the same time then line up. */
void timeline_cover(struct timeline *timeline, int64_t end_ns);

/** How long bucket @index lasts. The one in which the profile ends, at @end_ns, ends with it. */
int64_t timeline_bucket_length_ns(const struct timeline *timeline, int index, int64_t end_ns);

struct timeline timeline_copy(const struct timeline *timeline);
void timeline_free(struct timeline *timeline);
