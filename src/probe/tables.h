/* The BPF maps of one process: what the program in the kernel, its guardian and the tool share. */
#pragma once

#include "util/error.h"
#include "util/vec.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_POINTS 511
#define COUNTER_SHARDS 16 /* so that cores seldom fight over a counter; a power of two */
#define SITE_BITS 13
#define CODE_REGION_BITS 16 /* code is told from data in regions of 64 KiB */
#define CODE_REGIONS 8192   /* a power of two */

#define PAGE_BITS 12 /* stacks are copied in pieces of the smallest page that any machine has */
#define PAGE_BYTES (1 << PAGE_BITS)
#define MAX_STACK_PAGES 64

/** Marks the key of a block that is inside realloc(), which is that call's return slot. */
#define KEY_IN_REALLOC 1

/**
 * What calls from one place have allocated of late, where bytes that stay live count for less.
 * Places with the same hash share one.
 */
struct site_history {
    uint64_t epoch, bytes;
};

struct probe_control {
    _Atomic uint64_t is_active; /* while it is 0, nothing changes but the counts of hits */

    /* The mean distance between a site's samples is its recent bytes over the quota, or this. */
    _Atomic uint64_t min_distance_bytes, quota;

    _Atomic uint64_t lost_samples, sampling_ns;

    /* By point. The last counts hits in another mapping of the same file. */
    _Alignas(64) _Atomic uint64_t hits[COUNTER_SHARDS][MAX_POINTS + 1];
    struct site_history sites[1 << SITE_BITS];

    /* The numbers of the regions that have code, each at the index that its low bits give. */
    uint64_t code_regions[CODE_REGIONS];
};

/** The outermost call of the allocator that a thread is in. */
struct pending_call {
    uint64_t return_slot; /* 0 if there is none */
    uint64_t return_address, frame_pointer, function;
    uint64_t size, old_block, result_address;
};

struct followed_block {
    uint64_t id, weight_bytes;
    uint64_t site; /* the index of its struct site_history */
};

struct stack_bounds {
    uint64_t low, top;
};

/** In the ring, where it is followed by whole pages from the one that holds the stack pointer. */
struct sample_record {
    struct followed_block block; /* the id is 0 if it is not followed */
    uint32_t ns_tid, ns_pid;
    uint64_t return_address, stack_pointer, frame_pointer;
    uint64_t stack_top;  /* 0 if the thread's stack is not known */
    uint64_t pages_read; /* bit N: page N was in memory */
};

struct probe_tables {
    int control_fd;
    int calls_fd;  /* the kernel's tid -> struct pending_call */
    int blocks_fd; /* address -> struct followed_block */
    int stacks_fd; /* the ids as in a record -> struct stack_bounds */
    int ring_fd;
    size_t ring_bytes, block_capacity;
    struct probe_control *control;
    _Atomic uint64_t *ring_tail;
    const _Atomic uint64_t *ring_head;
    const unsigned char *ring; /* mapped twice in a row, so that no record wraps */
};

#define PROBE_TABLES_NONE ((struct probe_tables){-1, -1, -1, -1, .ring_fd = -1})

/** The sizes are powers of two. Close *@tables afterwards, even on failure. */
struct error *tables_open(struct probe_tables *tables, size_t ring_bytes, size_t block_capacity);
void tables_close(struct probe_tables *tables);

/** The oldest record and its size, or NULL. It stays until tables_drop_record(). */
const struct sample_record *tables_peek_record(const struct probe_tables *tables, size_t *size_ret);
void tables_drop_record(struct probe_tables *tables, size_t size);

/** A copy of the table of blocks. */
struct block_listing {
    uint64_t *keys;
    struct followed_block *blocks;
    size_t count;
};

/** Free *@listing_ret afterwards, even on failure. */
bool tables_list_blocks(const struct probe_tables *tables, struct block_listing *listing_ret);
void block_listing_free(struct block_listing *listing);

/** How often the probe of a point has fired, on all cores. */
uint64_t tables_count_hits(const struct probe_tables *tables, size_t point);
