/* SPDX-License-Identifier: MIT */
#include "buffers.h"

struct site_memory shared;

EXPORT const uint64_t attach_prof_site_layout = SITE_LAYOUT;
EXPORT const struct site_anchor attach_prof_site_anchor = {
    .version = SITE_RING_VERSION,
    .self = &attach_prof_site_anchor,
    .ring = &shared.ring,
};

/** Other threads may be using @table already. */
static void touch(void *table, size_t size)
{
    for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE) {
        uint8_t zero = 0;
        SWAP_IF(((volatile uint8_t *)table)[offset], zero, 0);
    }
}

void buffers_prepare_tables(void)
{
    static bool is_prepared;
    if (LOAD(is_prepared))
        return;
    touch(shared.tags, sizeof(shared.tags));
    touch(shared.sites, sizeof(shared.sites));
    STORE(is_prepared, true);
}
