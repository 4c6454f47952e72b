#include "runtime/dotnet/code_tables.h"

/*
 * A nibble stands for 32 bytes of code, the highest of a 32-bit word for the first. It is 0, or 1
 * more than the distance in units of 4 bytes to a block that starts there. From .NET 10 on, a word
 * whose code is all in one block holds that block's start instead, and ends in a nibble above 8.
 */
#define NIBBLE_BITS 4
#define NIBBLE_MASK 15U
#define WORD_NIBBLES 8
#define CODE_ALIGNMENT 4
#define NIBBLE_SPAN 32
#define WORD_SPAN 256
#define FIRST_POINTER_NIBBLE 9
#define MAX_BLOCK_BYTES (16 * MIB)

#define HASH_MAP_BUCKETS 16
#define BUCKET_SLOTS 4
#define MAX_BUCKETS (1 << 24)
#define MAX_PROBES 64

struct bucket {
    uint64_t keys[BUCKET_SLOTS];
    uint64_t values[BUCKET_SLOTS]; /* halved, to make room for a flag in the highest bit */
};

struct dotnet_function dotnet_function_at(struct remote *remote, struct dotnet_functions table,
                                          uint32_t index)
{
    struct dotnet_function function;
    remote_read(remote, table.address + index * sizeof(function), &function, sizeof(function));
    return function;
}

bool dotnet_function_find(struct remote *remote, struct dotnet_functions table, uint64_t offset,
                          uint32_t *index_ret, struct dotnet_function *function_ret)
{
    for (uint32_t low = 0, high = table.count; low < high;) {
        *index_ret = low + (high - low) / 2;
        *function_ret = dotnet_function_at(remote, table, *index_ret);
        if (offset < function_ret->start)
            high = *index_ret;
        else if (offset >= function_ret->end)
            low = *index_ret + 1;
        else
            return true;
    }
    return false;
}

static bool find_in_word(uint32_t word, uint64_t position, uint64_t offset, uint64_t *start_ret)
{
    if ((word & NIBBLE_MASK) >= FIRST_POINTER_NIBBLE) {
        uint64_t units = (word & NIBBLE_MASK) - FIRST_POINTER_NIBBLE;
        *start_ret = (word & ~NIBBLE_MASK) + units * CODE_ALIGNMENT;
        return *start_ret <= offset;
    }
    for (uint64_t index = WORD_NIBBLES - 1; word; index--, word >>= NIBBLE_BITS) {
        uint64_t nibble = word & NIBBLE_MASK;
        *start_ret = position * WORD_SPAN + index * NIBBLE_SPAN + (nibble - 1) * CODE_ALIGNMENT;
        if (nibble && *start_ret <= offset)
            return true;
    }
    return false;
}

bool dotnet_nibble_map_find(struct remote *remote, uint64_t map, uint64_t offset,
                            uint64_t *start_ret)
{
    uint64_t last = offset / WORD_SPAN, reach = MIN(last, MAX_BLOCK_BYTES / WORD_SPAN);
    for (uint64_t back = 0; back <= reach && !remote->failed; back++) {
        uint32_t word = remote_int32(remote, map + (last - back) * sizeof(word));
        if (find_in_word(word, last - back, offset, start_ret))
            return true;
    }
    return false;
}

uint64_t dotnet_hash_map_buckets(struct remote *remote, uint64_t map)
{
    return remote_word(remote, map + HASH_MAP_BUCKETS);
}

uint32_t dotnet_hash_map_size(struct remote *remote, uint64_t buckets)
{
    /* The first bucket holds only this number. */
    uint64_t size = remote_word(remote, buckets);
    return size > 1 && size <= MAX_BUCKETS ? size : 0;
}

uint64_t dotnet_hash_map_find(struct remote *remote, uint64_t buckets, uint64_t key)
{
    uint32_t size = dotnet_hash_map_size(remote, buckets);
    uint32_t hash = key >> 2;
    for (int probe = 0; size && probe < MAX_PROBES; probe++) {
        struct bucket bucket;
        remote_read(remote, buckets + (1 + hash % size) * sizeof(bucket), &bucket, sizeof(bucket));
        for (int slot = 0; slot < BUCKET_SLOTS; slot++) {
            if (!bucket.keys[slot])
                return 0;
            if (bucket.keys[slot] == key && bucket.values[slot] << 1)
                return bucket.values[slot] << 1;
        }
        hash += 1 + ((uint32_t)(key >> 5) + 1) % (size - 1);
    }
    remote->failed = true;
    return 0;
}
