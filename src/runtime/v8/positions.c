#include "runtime/v8/positions.h"

#include "util/bytes.h"

bool v8_positions_decode(const void *table, size_t size, v8_runs *runs)
{
    struct bytes bytes = bytes_from(table, size, 0);
    uint64_t offset = 0, position = 0;
    int32_t inlining = V8_NOT_INLINED;
    /* An entry is two differences in zigzag form. The first one's sign only marks a statement. */
    while (bytes.at < bytes.end) {
        offset += bytes_varint(&bytes) >> 1;
        uint64_t step = bytes_varint(&bytes);
        position += step >> 1 ^ -(step & 1);
        if (bytes.overrun || offset > UINT32_MAX)
            return false;
        if (v8_position_inlining(position) != inlining) {
            inlining = v8_position_inlining(position);
            VEC_PUSH(runs, (struct v8_run){offset, inlining});
        }
    }
    return true;
}

int32_t v8_runs_find(const v8_runs *runs, uint32_t offset)
{
    size_t low = 0, high = runs->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs->items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? runs->items[low - 1].inlining : V8_NOT_INLINED;
}
