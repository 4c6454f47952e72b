/* Reads samples from the library's ring, which its writers may overwrite at any time. */
#pragma once

#include "alloc/preload_blocks.h"

/** Start zeroed. */
struct preload_ring {
    struct site_heads read;
    uint64_t lost;
    int64_t waiting_since_ns; /* for the next record, or 0 */
};

/** Skip all that is in the ring. */
bool preload_ring_start(struct preload_ring *ring, const struct preload_library *library);

/** Append the new samples, and enter them in @blocks, which may be NULL. */
void preload_ring_collect(struct preload_ring *ring, const struct preload_library *library,
                          int64_t now_ns, struct preload_blocks *blocks, site_sample_list *samples);
