#include "sample/snapshot.h"

#include <string.h>

const struct snapshot_extra *snapshot_find_extra(const struct snapshot *snapshot, uint32_t tag)
{
    for (size_t i = 0; i < snapshot->extra_count; i++) {
        if (snapshot->extras[i].tag == tag)
            return &snapshot->extras[i];
    }
    return NULL;
}

bool snapshot_read_extra(const struct snapshot *snapshot, uint32_t tag, void *buffer, size_t size)
{
    for (size_t i = 0; i < snapshot->extra_count; i++) {
        if (snapshot->extras[i].tag == tag && snapshot->extras[i].size == size) {
            memcpy(buffer, snapshot->extras[i].bytes, size);
            return true;
        }
    }
    return false;
}

bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct stack_range *range = &snapshot->ranges[i];
        if (size <= range->size && address - range->start <= range->size - size) {
            memcpy(buffer, range->bytes + (address - range->start), size);
            return true;
        }
    }
    return false;
}

bool snapshot_holds(const struct snapshot *snapshot, uint64_t address)
{
    char byte;
    return snapshot_read(snapshot, address, &byte, 1);
}

bool snapshot_ends_whole_above(const struct snapshot *snapshot, uint64_t address)
{
    for (size_t i = 0; i < snapshot->range_count; i++) {
        if (snapshot->whole_ranges >> i & 1 &&
            address - snapshot->ranges[i].start <= snapshot->ranges[i].size)
            return true;
    }
    return false;
}

size_t snapshot_list_parts(const struct snapshot *snapshot,
                           struct iovec parts[static SNAPSHOT_MAX_PARTS])
{
    size_t count = 0;
    for (size_t i = 0; i < snapshot->range_count; i++)
        parts[count++] =
            (struct iovec){(void *)snapshot->ranges[i].bytes, snapshot->ranges[i].size};
    for (size_t i = 0; i < snapshot->extra_count; i++)
        parts[count++] =
            (struct iovec){(void *)snapshot->extras[i].bytes, snapshot->extras[i].size};
    return count;
}

void snapshot_attach_parts(struct snapshot *snapshot, const unsigned char *bytes)
{
    for (size_t i = 0; i < snapshot->range_count; i++) {
        snapshot->ranges[i].bytes = bytes;
        bytes += snapshot->ranges[i].size;
    }
    for (size_t i = 0; i < snapshot->extra_count; i++) {
        snapshot->extras[i].bytes = bytes;
        bytes += snapshot->extras[i].size;
    }
}
