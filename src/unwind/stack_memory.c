#include "unwind/stack_memory.h"

#include "util/macros.h"

/** An address further than this beyond a copy is on another stack, not in a large frame. */
#define MAX_FRAME_BYTES MIB

bool stack_memory_search(struct stack_memory *memory, uint64_t address, uint64_t *word_ret)
{
    const struct snapshot *snapshot = memory->snapshot;
    bool near = false;
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct stack_range *range = &snapshot->ranges[i];
        uint64_t offset = address - range->start;
        if (offset < range->size && range->size - offset >= sizeof(*word_ret)) {
            memcpy(word_ret, range->bytes + offset, sizeof(*word_ret));
            return true;
        }
        near |= offset < range->size + MAX_FRAME_BYTES;
    }
    memory->wanted_more |= near;
    return false;
}
