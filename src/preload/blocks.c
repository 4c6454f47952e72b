/* SPDX-License-Identifier: MIT */
/*
 * A thread takes a slot by setting its tag, and fills in the address and then the entry. Whoever
 * swaps the entry for 0 gives the slot back. No entry occurs twice, so a swap cannot hit a later
 * block at the same address. Nothing moves, so a reader never misses a block.
 *
 * The first ways of all buckets lie together, then the second ones, and so on: few blocks touch
 * few pages.
 */
#include "blocks.h"

#include "survival.h"

/* An entry is a serial, the number of a site, and this flag. */
#define IS_SUSPENDED UINT64_C(1)
#define SITE_SHIFT 1

_Static_assert(SURVIVAL_NO_SITE << SITE_SHIFT < 1 << BLOCK_SERIAL_SHIFT, "the site fits");

static size_t slot_at(size_t bucket, size_t way)
{
    return way * BLOCK_BUCKETS + bucket;
}

/** Give back @slot, whose @entry the caller has taken out. */
static void vacate(size_t slot, uint64_t entry, bool is_freed)
{
    survival_remove((entry % (1 << BLOCK_SERIAL_SHIFT)) >> SITE_SHIFT, is_freed);
    RELEASE(shared.tags[slot % BLOCK_BUCKETS][slot / BLOCK_BUCKETS], 0);
    FETCH_ADD(shared.control.blocks.count, -1);
}

/** The slot of @block, or BLOCK_SLOTS. */
static size_t find(const void *block, uint64_t *entry_ret)
{
    struct block_home home = block_home(block);
    for (size_t way = 0; way < BLOCK_WAYS; way++) {
        if (LOAD(shared.tags[home.bucket][way]) != home.tag)
            continue;
        size_t slot = slot_at(home.bucket, way);
        /* In this order: if the entry is still there afterwards, the address was its own. */
        uint64_t entry = *entry_ret = ACQUIRE(shared.entries[slot]);
        if (entry && !(entry & IS_SUSPENDED) && ACQUIRE(shared.addresses[slot]) == (uintptr_t)block)
            return slot;
    }
    return BLOCK_SLOTS;
}

void blocks_remove(const void *block)
{
    uint64_t entry, none = 0;
    size_t slot = find(block, &entry);
    if (slot != BLOCK_SLOTS && SWAP_IF(shared.entries[slot], entry, none))
        vacate(slot, entry, true);
}

struct site_trailer blocks_add(const void *block, uint64_t key)
{
    uint64_t serial = FETCH_ADD(shared.control.blocks.last_serial, 1) + 1;
    struct block_home home = block_home(block);
    for (size_t way = 0; way < BLOCK_WAYS; way++) {
        uint8_t vacant = 0;
        if (!SWAP_IF(shared.tags[home.bucket][way], vacant, home.tag))
            continue;
        size_t slot = slot_at(home.bucket, way);
        FETCH_ADD(shared.control.blocks.count, 1);
        RELEASE(shared.addresses[slot], (uintptr_t)block);
        uint64_t site = survival_add(key);
        RELEASE(shared.entries[slot], serial << BLOCK_SERIAL_SHIFT | site << SITE_SHIFT);
        return (struct site_trailer){serial, slot};
    }
    return (struct site_trailer){serial, BLOCK_SLOTS};
}

uint64_t *blocks_suspend(const void *block)
{
    uint64_t entry;
    size_t slot = find(block, &entry);
    if (slot == BLOCK_SLOTS || !SWAP_IF(shared.entries[slot], entry, entry | IS_SUSPENDED))
        return NULL;
    return &shared.entries[slot];
}

void blocks_settle(uint64_t *entry, bool is_freed)
{
    uint64_t value = LOAD(*entry) & ~IS_SUSPENDED;
    RELEASE(*entry, is_freed ? 0 : value);
    if (is_freed)
        vacate((size_t)(entry - shared.entries), value, true);
}

static void drop_up_to(uint64_t serial)
{
    for (size_t bucket = 0; bucket < BLOCK_BUCKETS && blocks_count(); bucket++) {
        for (size_t way = 0; way < BLOCK_WAYS; way++) {
            if (!LOAD(shared.tags[bucket][way]))
                continue;
            size_t slot = slot_at(bucket, way);
            uint64_t entry = LOAD(shared.entries[slot]), none = 0;
            if (entry && !(entry & IS_SUSPENDED) && entry >> BLOCK_SERIAL_SHIFT <= serial &&
                SWAP_IF(shared.entries[slot], entry, none))
                vacate(slot, entry, false);
        }
    }
}

void blocks_tidy(const struct lease_terms *terms, int64_t now_ns)
{
    static int64_t next_try_ns;
    struct block_heads *heads = &shared.control.blocks;
    bool needs_room = terms->wants_blocks && blocks_count() >= BLOCKS_CROWDED;
    uint64_t serial = needs_room ? terms->unwanted_serial : terms->abandoned_serial;
    uint64_t dropped = LOAD(heads->dropped_serial);
    if (serial > dropped) {
        /* Said first, so that a reader does not take a missing block for a freed one. */
        if (!SWAP_IF(heads->dropped_serial, dropped, serial))
            return;
    } else if (dropped != LOAD(heads->last_serial) || !blocks_count() ||
               now_ns < LOAD(next_try_ns)) {
        return;
    }
    /* A block that is being added or reallocated just now stays behind, and slows every free(). */
    STORE(next_try_ns, now_ns + SITE_LEASE_NS);
    drop_up_to(serial);
    survival_reset();
}
