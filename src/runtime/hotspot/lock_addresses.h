/*
 * A lock in the Java heap moves, but has to be known for the same from one reading to the next. So
 * it keeps the address at which it was first seen. After a collection, it is recognised by a thread
 * that still waits for a lock of that type, with that owner.
 */
#pragma once

#include "runtime/hotspot/heap.h"
#include "util/hash.h"

/** Starts zeroed. */
struct hotspot_lock_addresses {
    struct int_map by_object;  /* by its present address and the count of collections */
    struct int_map by_wait;    /* by waiter, owner and type */
    struct int_map seen_after; /* likewise: the count when that wait was last seen */
};

void hotspot_lock_addresses_free(struct hotspot_lock_addresses *addresses);

/** The lasting address of @lock, which has its present one, and for which @waiter waits. */
uint64_t hotspot_lock_address(struct hotspot_lock_addresses *addresses,
                              const struct hotspot_heap *heap, pid_t waiter,
                              const struct lock *lock);
