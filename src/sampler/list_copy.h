/* Copies the list that a capture plan asks for, with the objects that hang on its nodes. */
#pragma once

#include "sample/plan.h"
#include "sample/snapshot.h"
#include "sampler/block_cache.h"

/** The start of each of some objects. */
struct object_copies {
    size_t count;
    uint64_t
        words[LIST_MAX_OBJECTS * (1 + PLAN_MAX_READ_WORDS)]; /* the addresses, and the copies */
};

struct list_copy {
    uint64_t nodes[LIST_MAX_NODES * (1 + LIST_KEPT_WORDS)];
    struct object_copies objects, parts;
    uint16_t positions[4 * LIST_MAX_OBJECTS]; /* a hash table, to copy each object once */
};

/** Add the extras of @list, which begins at @head, to @snapshot. They borrow from @copy. */
void list_copy_add_extras(struct list_copy *copy, const struct plan_list *list, uint64_t head,
                          struct block_cache *cache, struct snapshot *snapshot);
