/*
 * The small reads of one copy. Each system call lengthens the stop, so the blocks that a thread's
 * recent copies needed are fetched together beforehand, and only the others one by one.
 */
#pragma once

#include "proc/process.h"
#include "util/macros.h"

#define CACHE_BLOCK_BYTES 1024
#define CACHE_BLOCKS 64

/** For one thread. A zeroed one is empty. */
struct usual_blocks {
    uint8_t count;
    uint8_t idle[CACHE_BLOCKS]; /* for how many copies each has not been needed */
    uint64_t addresses[CACHE_BLOCKS];
};

struct block_cache {
    struct process *process;
    struct usual_blocks *blocks;
    size_t last, misses;
    unsigned char bytes[CACHE_BLOCKS][CACHE_BLOCK_BYTES];
};

/** Begin a copy. @process and @blocks are borrowed, and the second is kept up to date. */
void block_cache_fill(struct block_cache *cache, struct process *process,
                      struct usual_blocks *blocks);

/** Fails too once the copy has had so many misses that the stop should end. */
bool block_cache_read(struct block_cache *cache, uint64_t address, void *buffer, size_t size);
