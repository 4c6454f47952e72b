#include "unwind/stack_memory.h"

#include "util/macros.h"

/** An address further than this beyond a copy is on another stack, not in a large frame. */
#define MAX_FRAME_BYTES MIB

bool stack_range_falls_short(const struct snapshot *snapshot, size_t index, uint64_t address)
{
    const struct stack_range *range = &snapshot->ranges[index];
    return !(snapshot->whole_ranges >> index & 1) && (range->size || !index) &&
           address - range->start < range->size + MAX_FRAME_BYTES;
}

bool stack_memory_search(struct stack_memory *memory, uint64_t address, uint64_t *word_ret)
{
    const struct snapshot *snapshot = memory->snapshot;
    bool near = false;
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct stack_range *range = &snapshot->ranges[i];
        uint64_t offset = address - range->start;
        if (offset < range->size && range->size - offset >= sizeof(*word_ret)) {
            memcpy(word_ret, range->bytes + offset, sizeof(*word_ret));
            memory->used_ranges |= UINT32_C(1) << i;
            return true;
        }
        near |= stack_range_falls_short(snapshot, i, address);
    }
    memory->wanted_more |= near;
    memory->missed_address = address;
    return false;
}
