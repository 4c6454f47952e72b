#include "util/hash.h"

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = hash_mix(seed, size);
    uint64_t word;
    size_t done = 0;
    /* Whole words apart from the rest, since a copy of a fixed size is a single load. */
    for (; size - done >= sizeof(word); done += sizeof(word)) {
        memcpy(&word, (const char *)bytes + done, sizeof(word));
        hash = hash_mix(hash, word);
    }
    for (word = 0; done < size; done++)
        word = word << 8 | ((const unsigned char *)bytes)[done];
    return hash_mix(hash, word);
}

static bool is_crowded(size_t count, size_t capacity)
{
    return (count + 1) * 4 > capacity * 3;
}

struct hash_index_slot {
    uint32_t hash;
    uint32_t number; /* position + 1, or 0 in a free slot */
};

uint32_t hash_index_find(const struct hash_index *index, uint64_t hash, hash_index_match *match,
                         const void *key)
{
    if (!index->count)
        return HASH_NONE;
    size_t mask = index->capacity - 1;
    for (size_t i = hash & mask; index->slots[i].number; i = (i + 1) & mask) {
        if (index->slots[i].hash == (uint32_t)hash && match(key, index->slots[i].number - 1))
            return index->slots[i].number - 1;
    }
    return HASH_NONE;
}

static void index_place(struct hash_index *index, struct hash_index_slot slot)
{
    size_t mask = index->capacity - 1, i = slot.hash & mask;
    while (index->slots[i].number)
        i = (i + 1) & mask;
    index->slots[i] = slot;
}

void hash_index_add(struct hash_index *index, uint64_t hash, uint32_t position)
{
    if (is_crowded(index->count, index->capacity)) {
        struct hash_index old = *index;
        index->capacity = MAX(old.capacity * 2, 16);
        index->slots = mem_alloc(index->capacity, sizeof(*index->slots));
        for (size_t i = 0; i < old.capacity; i++) {
            if (old.slots[i].number)
                index_place(index, old.slots[i]);
        }
        free(old.slots);
    }
    index_place(index, (struct hash_index_slot){(uint32_t)hash, position + 1});
    index->count++;
}

void hash_index_free(struct hash_index *index)
{
    free(index->slots);
    *index = (struct hash_index){0};
}

struct int_map_slot {
    uint64_t key, value;
    bool used;
};

/** The slot that holds @key, or the free one where it belongs. */
static struct int_map_slot *map_slot(const struct int_map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, i = hash_mix(0, key) & mask;
    while (map->slots[i].used && map->slots[i].key != key)
        i = (i + 1) & mask;
    return &map->slots[i];
}

bool int_map_get(const struct int_map *map, uint64_t key, uint64_t *value_ret)
{
    if (!map->count)
        return false;
    const struct int_map_slot *slot = map_slot(map, key);
    if (slot->used)
        *value_ret = slot->value;
    return slot->used;
}

void int_map_put(struct int_map *map, uint64_t key, uint64_t value)
{
    if (is_crowded(map->count, map->capacity)) {
        struct int_map old = *map;
        map->capacity = MAX(old.capacity * 2, 16);
        map->slots = mem_alloc(map->capacity, sizeof(*map->slots));
        for (size_t i = 0; i < old.capacity; i++) {
            if (old.slots[i].used)
                *map_slot(map, old.slots[i].key) = old.slots[i];
        }
        free(old.slots);
    }
    struct int_map_slot *slot = map_slot(map, key);
    map->count += !slot->used;
    *slot = (struct int_map_slot){key, value, true};
}

void int_map_remove(struct int_map *map, uint64_t key)
{
    struct int_map_slot *gap = map->count ? map_slot(map, key) : NULL;
    if (!gap || !gap->used)
        return;
    gap->used = false;
    map->count--;

    /* A search stops at the gap, so place the slots that follow it again. */
    size_t mask = map->capacity - 1;
    for (size_t i = (gap - map->slots + 1) & mask; map->slots[i].used; i = (i + 1) & mask) {
        struct int_map_slot moved = map->slots[i];
        map->slots[i].used = false;
        *map_slot(map, moved.key) = moved;
    }
}

void int_map_free(struct int_map *map)
{
    free(map->slots);
    *map = (struct int_map){0};
}
