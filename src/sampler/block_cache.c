#include "sampler/block_cache.h"

#define MAX_IDLE_COPIES 16
#define MAX_MISSES 1024

void block_cache_fill(struct block_cache *cache, struct process *process,
                      struct usual_blocks *blocks)
{
    cache->process = process;
    cache->blocks = blocks;
    cache->last = cache->misses = 0;
    size_t kept = 0;
    for (size_t i = 0; i < blocks->count; i++) {
        if (blocks->idle[i] < MAX_IDLE_COPIES) {
            blocks->addresses[kept] = blocks->addresses[i];
            blocks->idle[kept++] = blocks->idle[i] + 1;
        }
    }
    /* One that has been unmapped ends the read, and those after it will be missed once. */
    blocks->count =
        process_read_pieces(process, blocks->addresses, kept, CACHE_BLOCK_BYTES, cache->bytes) /
        CACHE_BLOCK_BYTES;
}

static const unsigned char *find_block(struct block_cache *cache, uint64_t address)
{
    struct usual_blocks *blocks = cache->blocks;
    for (size_t tried = 0; tried < blocks->count; tried++) {
        size_t i = (cache->last + tried) % blocks->count;
        if (blocks->addresses[i] == address) {
            blocks->idle[i] = 0;
            return cache->bytes[cache->last = i];
        }
    }
    /* When all are taken, the last serves for the rest. */
    size_t i = blocks->count = MIN(blocks->count, CACHE_BLOCKS - 1);
    if (++cache->misses > MAX_MISSES ||
        !process_read(cache->process, address, cache->bytes[i], CACHE_BLOCK_BYTES))
        return NULL;
    blocks->addresses[i] = address;
    blocks->idle[i] = 0;
    blocks->count++;
    return cache->bytes[cache->last = i];
}

bool block_cache_read(struct block_cache *cache, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % CACHE_BLOCK_BYTES;
        const unsigned char *block = find_block(cache, address + done - offset);
        if (!block)
            return false;
        part = MIN(size - done, CACHE_BLOCK_BYTES - offset);
        memcpy((unsigned char *)buffer + done, block + offset, part);
    }
    return true;
}
