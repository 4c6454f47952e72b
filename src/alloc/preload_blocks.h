/* The blocks of the samples that were collected, for as long as the library's table has them. */
#pragma once

#include "alloc/preload_library.h"
#include "alloc/site_source.h"

/** Start zeroed. */
struct preload_blocks {
    uint64_t first_serial; /* those before it are another recording's */
    VEC(struct followed_block) followed;
    uint64_t last_id;
    int64_t unfollowed_bytes;

    /* As of the last list. */
    struct block_heads listed_heads;
    uint64_t listed_id;
    int64_t next_list_ns;
};

/** Release what @blocks owns. */
void preload_blocks_free(struct preload_blocks *blocks);

/** Skip the blocks that the table has so far. */
bool preload_blocks_start(struct preload_blocks *blocks, const struct preload_library *library);

/** Enter the block of a sample. Returns its id, or 0 if it is not followed. */
uint64_t preload_blocks_add(struct preload_blocks *blocks, struct site_trailer trailer,
                            uint64_t weight_bytes);

/** As a site source's list_live(). */
bool preload_blocks_list(struct preload_blocks *blocks, const struct preload_library *library,
                         int64_t now_ns, bool is_last, block_id_list *ids);
