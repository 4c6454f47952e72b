#include "alloc/preload_blocks.h"

#include "util/clock.h"

/* A list takes the tool about 100 ns for each block, so this keeps lists to 2% of its time. */
#define LIST_INTERVAL_NS (20 * NS_PER_MS)
#define LIST_INTERVAL_PER_BLOCK_NS 5000

/** Each page of entries is read whole or not at all, so that no untouched one gets mapped. */
#define PAGE_ENTRIES (4096 / sizeof(uint64_t))
#define PAGES (BLOCK_SLOTS / PAGE_ENTRIES)

/** The table has no more, and a ring of samples may have been freed since the last list. */
#define MAX_FOLLOWED (2 * BLOCK_SLOTS)

struct followed_block {
    uint64_t id, serial, slot, weight_bytes;
};

void preload_blocks_free(struct preload_blocks *blocks)
{
    VEC_FREE(&blocks->followed);
}

static bool read_heads(const struct preload_library *library, struct block_heads *heads_ret)
{
    return preload_read(library, PRELOAD_ADDRESS(library, control.blocks), heads_ret,
                        sizeof(*heads_ret));
}

bool preload_blocks_start(struct preload_blocks *blocks, const struct preload_library *library)
{
    struct block_heads heads;
    if (!read_heads(library, &heads))
        return false;
    blocks->first_serial = heads.last_serial + 1 ?: 1;
    return true;
}

static void give_up_on(struct preload_blocks *blocks, uint64_t weight_bytes)
{
    blocks->unfollowed_bytes += MIN(weight_bytes, (uint64_t)(INT64_MAX - blocks->unfollowed_bytes));
}

uint64_t preload_blocks_add(struct preload_blocks *blocks, struct site_trailer trailer,
                            uint64_t weight_bytes)
{
    if (trailer.serial < blocks->first_serial)
        return 0;
    if (trailer.slot >= BLOCK_SLOTS || blocks->followed.count >= MAX_FOLLOWED) {
        give_up_on(blocks, weight_bytes);
        return 0;
    }
    VEC_PUSH(&blocks->followed, (struct followed_block){++blocks->last_id, trailer.serial,
                                                        trailer.slot, weight_bytes});
    return blocks->last_id;
}

/** The pages of the table that have our blocks. The others are NULL. */
struct table_copy {
    uint64_t *pages[PAGES];
};

static void table_copy_free(struct table_copy *copy)
{
    for (size_t i = 0; i < PAGES; i++)
        free(copy->pages[i]);
}

static bool copy_table(const struct preload_blocks *blocks, const struct preload_library *library,
                       struct table_copy *copy)
{
    VEC_FOREACH (block, &blocks->followed) {
        size_t page = block->slot / PAGE_ENTRIES, size = PAGE_ENTRIES * sizeof(uint64_t);
        if (copy->pages[page])
            continue;
        copy->pages[page] = mem_resize(NULL, size, 1);
        if (!preload_read(library, PRELOAD_ADDRESS(library, entries) + page * size,
                          copy->pages[page], size))
            return false;
    }
    return true;
}

static bool is_in_table(const struct followed_block *block, const struct table_copy *copy)
{
    const uint64_t *page = copy->pages[block->slot / PAGE_ENTRIES];
    return page && page[block->slot % PAGE_ENTRIES] >> BLOCK_SERIAL_SHIFT == block->serial;
}

/** Forget the blocks that have left the table. */
static bool update(struct preload_blocks *blocks, const struct preload_library *library)
{
    AUTO(table_copy_free) struct table_copy copy = {0};
    struct block_heads after;
    if (!copy_table(blocks, library, &copy) || !read_heads(library, &after))
        return false;
    size_t kept = 0;
    VEC_FOREACH (block, &blocks->followed) {
        if (is_in_table(block, &copy))
            blocks->followed.items[kept++] = *block;
        else if (block->serial <= after.dropped_serial)
            give_up_on(blocks, block->weight_bytes);
    }
    blocks->followed.count = kept;
    return true;
}

static bool is_list_due(const struct preload_blocks *blocks, const struct site_control *control,
                        int64_t now_ns)
{
    bool has_changed =
        blocks->listed_id != blocks->last_id ||
        memcmp(&control->blocks, &blocks->listed_heads, sizeof(control->blocks)) != 0;
    return has_changed && (now_ns >= blocks->next_list_ns || control->is_exiting);
}

bool preload_blocks_list(struct preload_blocks *blocks, const struct preload_library *library,
                         int64_t now_ns, bool is_last, block_id_list *ids)
{
    struct site_control control;
    if (!preload_read(library, PRELOAD_ADDRESS(library, control), &control, sizeof(control)) ||
        !(is_last || is_list_due(blocks, &control, now_ns)) || !update(blocks, library))
        return false;
    VEC_FOREACH (block, &blocks->followed)
        VEC_PUSH(ids, block->id);
    blocks->listed_heads = control.blocks;
    blocks->listed_id = blocks->last_id;
    blocks->next_list_ns =
        now_ns + LIST_INTERVAL_NS + (int64_t)blocks->followed.count * LIST_INTERVAL_PER_BLOCK_NS;
    return true;
}
