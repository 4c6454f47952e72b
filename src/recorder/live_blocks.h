/* The sampled blocks of one program that are not known to be freed, with their stacks. */
#pragma once

#include "alloc/site_source.h"
#include "sample/stream.h"

/** Set the stream, which is borrowed; the rest start zeroed. */
struct live_blocks {
    struct stream *stream;
    struct int_map listed; /* the ids in the source's last list */
    VEC(struct live_block) blocks;
    struct int_map owners; /* by the id of their thread */
};

void live_blocks_free(struct live_blocks *live);

void live_blocks_add(struct live_blocks *live, uint64_t block_id, const struct sample *allocation);

/** Take in a list of the live blocks, and forget the others. */
void live_blocks_update(struct live_blocks *live, const block_id_list *ids);

/** Send the blocks that the last list had, each at the time of its allocation. Says how many. */
int64_t live_blocks_send(const struct live_blocks *live);
