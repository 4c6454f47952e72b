/* SPDX-License-Identifier: MIT */
/*
 * All the memory that libattach-prof.so shares with the tool: the ring (ring.h), a lease for each
 * reader, and the table of the sampled blocks that have not been freed. Private to the two.
 */
#pragma once

#include "ring.h"

/** A word in the library's file. Without it, the library has only the ring. */
#define SITE_LAYOUT_SYMBOL "attach_prof_site_layout"
#define SITE_LAYOUT 2

/** A byte that the library sets as it starts, if another allocator takes the program's calls. */
#define SITE_BYPASSED_SYMBOL "attach_prof_is_bypassed"

#define SITE_READERS 8

/** How long blocks are followed for a reader whose heartbeat has stopped: it may be held up. */
#ifndef SITE_FOLLOW_NS
#define SITE_FOLLOW_NS (10 * SITE_LEASE_NS)
#endif

/** All that a reader writes. It takes one whose heartbeat is 0, and keeps checking the owner. */
struct reader_lease {
    struct site_lease lease;
    uint64_t owner;
    uint64_t first_serial;  /* of the blocks that it wants followed, or 0 for none */
    struct site_heads read; /* how far it has come */
};

/** Followed blocks are numbered from 1. */
struct block_heads {
    uint64_t count; /* in the table */
    uint64_t last_serial;
    uint64_t dropped_serial; /* blocks up to this one may have left the table without being freed */
};

struct site_control {
    struct reader_lease readers[SITE_READERS];
    uint64_t is_exiting;                    /* the process waits for a last visit */
    _Alignas(64) struct block_heads blocks; /* each free() reads this cache line */
    char rest_of_line[64 - sizeof(struct block_heads)];
};

#define BLOCK_BUCKET_BITS 13
#define BLOCK_BUCKETS (1 << BLOCK_BUCKET_BITS)
#define BLOCK_WAYS 16
#define BLOCK_SLOTS (BLOCK_BUCKETS * BLOCK_WAYS)

/** An entry has its block's serial above this many bits, which are the library's own. */
#define BLOCK_SERIAL_SHIFT 16

/** Follows the stack of each record. The block is live while its serial is in its slot. */
struct site_trailer {
    uint64_t serial; /* 0 if no reader wanted the block followed */
    uint64_t slot;   /* BLOCK_SLOTS if there was no room */
};

#define SURVIVAL_SITE_BITS 14
#define SURVIVAL_SITES (1 << SURVIVAL_SITE_BITS)

struct site_memory {
    struct site_control control;
    struct site_ring ring;
    _Alignas(4096) uint64_t entries[BLOCK_SLOTS];

    /* No reader looks at the rest. It is here so that one range holds all our buffers. */
    uintptr_t addresses[BLOCK_SLOTS];
    uint8_t tags[BLOCK_BUCKETS][BLOCK_WAYS];
    uint64_t sites[SURVIVAL_SITES];
};
