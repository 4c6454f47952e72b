#include "elf/ranges.h"

#include "util/search.h"

uint64_t addresses_last_up_to(const address_list *addresses, uint64_t address)
{
    size_t count =
        search_count_up_to(addresses->items, addresses->count, sizeof(address), 0, address);
    return count ? addresses->items[count - 1] : 0;
}

void ranges_add(range_list *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start < end)
        VEC_PUSH(ranges, (struct range){start, end, value, 0});
}

/** The search goes backwards, and should meet the narrowest and then the lowest value first. */
static int compare_ranges(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->end != b->end ? COMPARE(b->end, a->end) : COMPARE(b->value, a->value);
}

void ranges_sort(range_list *ranges)
{
    VEC_SORT(ranges, compare_ranges);
    uint64_t reach = 0;
    VEC_FOREACH (range, ranges)
        range->reach = reach = MAX(reach, range->end);
}

const struct range *ranges_find(const range_list *ranges, uint64_t address)
{
    return ranges_find_next(ranges, address, NULL);
}

const struct range *ranges_find_next(const range_list *ranges, uint64_t address,
                                     const struct range *previous)
{
    size_t i = previous ? (size_t)(previous - ranges->items)
                        : COUNT_UP_TO(ranges->items, ranges->count, start, address);
    while (i-- && ranges->items[i].reach > address) {
        if (ranges->items[i].end > address)
            return &ranges->items[i];
    }
    return NULL;
}
