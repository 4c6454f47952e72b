/* How much of a process's RSS is the library's buffers. */
#pragma once

#include "alloc/preload_library.h"

/** Start zeroed. */
struct preload_footprint {
    int64_t bytes;
    int64_t measured_ns;
    struct site_heads heads; /* of the ring, at that time */
    bool is_settled;         /* the time before was the same, so no writer was at work */
};

/** Measure anew if it may have changed. Once the process is gone, the last figure stays. */
void preload_footprint_update(struct preload_footprint *footprint,
                              const struct preload_library *library, struct process *process);

/** How many of these entries of pagemap are in the RSS of a process with @swapped pages in swap. */
size_t preload_footprint_count(const uint64_t *pages, size_t count, size_t swapped);
