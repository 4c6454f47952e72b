#include "profile/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/memory.h"

#define FIRST_BUCKET_NS (20 * NS_PER_MS)

static void merge_pairs(int64_t *buckets)
{
    for (int i = 0; i < TIMELINE_BUCKETS; i++)
        buckets[i] = i < TIMELINE_BUCKETS / 2 ? buckets[2 * i] + buckets[2 * i + 1] : 0;
}

void timeline_cover(struct timeline *timeline, int64_t end_ns)
{
    if (!timeline->bucket_ns)
        timeline->bucket_ns = FIRST_BUCKET_NS;
    for (; end_ns / TIMELINE_BUCKETS >= timeline->bucket_ns; timeline->bucket_ns *= 2) {
        for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
            if (timeline->series[series])
                merge_pairs(timeline->series[series]);
        }
    }
}

void timeline_add(struct timeline *timeline, enum timeline_series series, int64_t from_ns,
                  int64_t to_ns, int64_t amount)
{
    if (!amount)
        return;
    from_ns = MAX(from_ns, 0);
    to_ns = MAX(to_ns, from_ns + 1);
    timeline_cover(timeline, to_ns);
    if (!timeline->series[series])
        timeline->series[series] = mem_alloc(TIMELINE_BUCKETS, sizeof(int64_t));

    while (from_ns < to_ns) {
        int64_t bucket = from_ns / timeline->bucket_ns;
        int64_t end_ns = MIN((bucket + 1) * timeline->bucket_ns, to_ns);
        int64_t part = (int64_t)((__int128_t)amount * (end_ns - from_ns) / (to_ns - from_ns));
        timeline->series[series][bucket] += part;
        amount -= part;
        from_ns = end_ns;
    }
}

int64_t timeline_bucket_length_ns(const struct timeline *timeline, int index, int64_t end_ns)
{
    int64_t start_ns = index * timeline->bucket_ns;
    return start_ns < end_ns ? MIN(timeline->bucket_ns, end_ns - start_ns) : timeline->bucket_ns;
}

struct timeline timeline_copy(const struct timeline *timeline)
{
    struct timeline copy = {.bucket_ns = timeline->bucket_ns};
    size_t size = TIMELINE_BUCKETS * sizeof(int64_t);
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
        if (timeline->series[series])
            copy.series[series] = memcpy(mem_alloc(size, 1), timeline->series[series], size);
    }
    return copy;
}

void timeline_free(struct timeline *timeline)
{
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++)
        free(timeline->series[series]);
    *timeline = (struct timeline){0};
}
