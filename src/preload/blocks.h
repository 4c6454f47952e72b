/* SPDX-License-Identifier: MIT */
/*
 * The table of sampled blocks that have not been freed. A block enters it before the program has
 * its address, and leaves it before the allocator can hand that out again. Frees are checked for as
 * long as anything is in it, whatever has become of the readers, so it never holds a freed block.
 */
#pragma once

#include "lease.h"

/** From this many blocks on, fewer are sampled, and lapsed readers have to make way. */
#define BLOCKS_CROWDED 4096

/** Follow @block, which the site with @key has allocated. */
INTERNAL struct site_trailer blocks_add(const void *block, uint64_t key);

/** Call before @block is freed, if blocks_may_have() it. */
INTERNAL void blocks_remove(const void *block);

/**
 * Call before a realloc() of @block, which stays live but no longer answers to its address. Returns
 * what to pass to blocks_settle() afterwards, or NULL if it is not followed.
 */
INTERNAL uint64_t *blocks_suspend(const void *block);
INTERNAL void blocks_settle(uint64_t *entry, bool is_freed);

/** Drop the blocks that no reader wants any more. */
INTERNAL void blocks_tidy(const struct lease_terms *terms, int64_t now_ns);

ALWAYS_INLINE uint64_t blocks_count(void)
{
    return LOAD(shared.control.blocks.count);
}

/** Where a block belongs, and the byte that stands for it there, which is never 0. */
struct block_home {
    size_t bucket;
    uint8_t tag;
};

ALWAYS_INLINE struct block_home block_home(const void *block)
{
    /* Folded, since a product alone sends some strides of addresses to a few buckets. */
    uint64_t hash = (uintptr_t)block * HASH_FACTOR;
    hash = (hash ^ hash >> 32) * HASH_FACTOR;
    return (struct block_home){hash >> (64 - BLOCK_BUCKET_BITS), (uint8_t)(hash >> 32) | 1};
}

/** False for nearly every block that is not followed. */
ALWAYS_INLINE bool blocks_may_have(const void *block)
{
    typedef uint8_t tags __attribute__((vector_size(BLOCK_WAYS), may_alias));
    typedef uint64_t halves __attribute__((vector_size(BLOCK_WAYS)));
    if (LIKELY(!blocks_count()))
        return false;
    struct block_home home = block_home(block);
    halves matches = (halves)(*(const volatile tags *)shared.tags[home.bucket] == home.tag);
    return UNLIKELY(matches[0] | matches[1]);
}
