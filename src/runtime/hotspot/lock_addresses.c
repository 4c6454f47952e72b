#include "runtime/hotspot/lock_addresses.h"

#define MAX_REMEMBERED 16384

void hotspot_lock_addresses_free(struct hotspot_lock_addresses *addresses)
{
    int_map_free(&addresses->by_object);
    int_map_free(&addresses->by_wait);
    int_map_free(&addresses->seen_after);
}

uint64_t hotspot_lock_address(struct hotspot_lock_addresses *addresses,
                              const struct hotspot_heap *heap, pid_t waiter,
                              const struct lock *lock)
{
    if (MAX(addresses->by_object.count, addresses->by_wait.count) >= MAX_REMEMBERED)
        hotspot_lock_addresses_free(addresses);
    uint64_t collections = hotspot_heap_collections(heap), then;
    uint64_t object = hash_mix(hash_mix(0, collections), lock->address);
    uint64_t wait = hash_mix(hash_mix(hash_mix(0, waiter), lock->owner), (uintptr_t)lock->type);
    /* Shenandoah moves objects long after it has counted the collection. */
    bool may_have_moved = int_map_get(&addresses->seen_after, wait, &then) &&
                          (then != collections || heap->has_forwarding);
    uint64_t address = lock->address;
    if (!int_map_get(&addresses->by_object, object, &address) && may_have_moved)
        int_map_get(&addresses->by_wait, wait, &address);
    int_map_put(&addresses->by_object, object, address);
    int_map_put(&addresses->by_wait, wait, address);
    int_map_put(&addresses->seen_after, wait, collections);
    return address;
}
