/* Binary search in arrays that are sorted by an address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/** How many of the @count @items, which are sorted by their @field, have it at most @address. */
#define COUNT_UP_TO(items, count, field, address)                                                  \
    search_count_up_to(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), field),      \
                       address)

/** The item of @vec from whose `start` to whose `end` @address lies, or NULL. None may overlap. */
#define FIND_RANGE(vec, address)                                                                   \
    ({                                                                                             \
        size_t before_ = COUNT_UP_TO((vec)->items, (vec)->count, start, address);                  \
        before_ && (address) < (vec)->items[before_ - 1].end ? &(vec)->items[before_ - 1] : NULL;  \
    })

static inline size_t search_count_up_to(const void *items, size_t count, size_t item_size,
                                        size_t field_offset, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + field_offset) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
