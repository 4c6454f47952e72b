/* Address ranges, each with a value, searched by address. They may nest and overlap. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

struct range {
    uint64_t start, end, value;
    uint64_t reach; /* the greatest end among this range and those before it */
};

typedef VEC(struct range) range_list;
typedef VEC(uint64_t) address_list;

/** The greatest of the sorted @addresses that is at most @address, or 0. */
uint64_t addresses_last_up_to(const address_list *addresses, uint64_t address);

/** An empty range is ignored. */
void ranges_add(range_list *ranges, uint64_t start, uint64_t end, uint64_t value);

/** Call this between adding and finding. */
void ranges_sort(range_list *ranges);

/** Of the ranges that hold @address, the one that starts last, or NULL. */
const struct range *ranges_find(const range_list *ranges, uint64_t address);

/** Likewise for the one after @previous, which is NULL at first, to go through all that hold it. */
const struct range *ranges_find_next(const range_list *ranges, uint64_t address,
                                     const struct range *previous);
