/* Reading the copied stack of a snapshot. */
#pragma once

#include <string.h>

#include "sample/snapshot.h"

struct stack_memory {
    const struct snapshot *snapshot;
    struct stack_range first; /* empty if the snapshot has none */
    size_t used_bytes;        /* how far into the first range reads went */
    uint32_t used_ranges;     /* bit N: a word has been read from range N, which is not the first */
    uint64_t missed_address;  /* of the last read that failed */
    bool wanted_more;         /* a read fell shortly beyond a range that is not whole */
};

static inline struct stack_memory stack_memory_of(const struct snapshot *snapshot)
{
    struct stack_memory memory = {.snapshot = snapshot};
    if (snapshot->range_count)
        memory.first = snapshot->ranges[0];
    return memory;
}

/** Whether more of the stack of range @index would probably have held @address. */
bool stack_range_falls_short(const struct snapshot *snapshot, size_t index, uint64_t address);

/** Read the word at @address from any range, and note how it went. */
bool stack_memory_search(struct stack_memory *memory, uint64_t address, uint64_t *word_ret);

/** The same, but quick for the first range. */
static inline bool stack_memory_read(struct stack_memory *memory, uint64_t address,
                                     uint64_t *word_ret)
{
    const struct stack_range *range = &memory->first;
    uint64_t offset = address - range->start, end = offset + sizeof(*word_ret);
    if (end < offset || end > range->size)
        return stack_memory_search(memory, address, word_ret);
    memcpy(word_ret, range->bytes + offset, sizeof(*word_ret));
    if (end > memory->used_bytes)
        memory->used_bytes = end;
    return true;
}
