/* Hash functions, and two open-addressing tables. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

#define HASH_NONE UINT32_MAX

/** Finds items of an array that the caller keeps, by their hash. */
struct hash_index {
    struct hash_index_slot *slots;
    size_t count, capacity;
};

/** Whether the item at @position is the one that @key describes. */
typedef bool hash_index_match(const void *key, uint32_t position);

/** The position of the item with @hash that @match accepts, or HASH_NONE. */
uint32_t hash_index_find(const struct hash_index *index, uint64_t hash, hash_index_match *match,
                         const void *key);
void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t position);
void hash_index_free(struct hash_index *index);

/** Maps any 64-bit key to a 64-bit value. */
struct int_map {
    struct int_map_slot *slots;
    size_t count, capacity;
};

bool int_map_get(const struct int_map *map, uint64_t key, uint64_t *value_ret);
void int_map_put(struct int_map *map, uint64_t key, uint64_t value);
void int_map_remove(struct int_map *map, uint64_t key);
/** Leaves the map empty and usable. */
void int_map_free(struct int_map *map);

/** For maps whose values are pointers: the one stored under @key, or NULL. */
static inline void *int_map_pointer(const struct int_map *map, uint64_t key)
{
    uint64_t value;
    return int_map_get(map, key, &value) ? (void *)(uintptr_t)value : NULL;
}
