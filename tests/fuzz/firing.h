/* Drives the parser of a perf event's records, for the fuzzer and the property test. */
#pragma once

#include <stdlib.h>

#include "sampler/firing.h"

static inline void require_within(const unsigned char *part, size_t part_size,
                                  const unsigned char *bytes, size_t size)
{
    if (part < bytes || part_size > size || (size_t)(part - bytes) > size - part_size)
        abort();
}

/** Returns whether the bytes are a firing, all of which must then lie within them. */
static inline bool exercise_firing(const unsigned char *bytes, size_t size, bool with_kernel_chain)
{
    struct firing firing;
    if (firing_parse(bytes, size, with_kernel_chain, &firing) != RECORD_FIRING)
        return false;
    const struct snapshot *snapshot = &firing.snapshot;
    require_within(snapshot->ranges[0].bytes, snapshot->ranges[0].size, bytes, size);
    for (size_t i = 0; i < snapshot->extra_count; i++)
        require_within(snapshot->extras[i].bytes, snapshot->extras[i].size, bytes, size);
    return true;
}
