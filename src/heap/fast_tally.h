/*
 * Counts the chunks on an arena's fast bins during the walk, since following a scattered list costs
 * two system calls a chunk. From glibc 2.32 on a link is XORed with the page that it is in, so that
 * hardly any other word decodes to an address in the arena.
 *
 * A live block that was never written still has its link, so the count is checked. Every chunk on a
 * list is pointed to once: hashes that are added for chunks, and subtracted for links, must cancel.
 */
#pragma once

#include "libc/malloc_state.h"

#define FAST_TALLY_BUCKETS 256

/** Set the first three fields, and zero the rest. */
struct fast_tally {
    uint64_t start, end; /* all of the arena lies between them */
    uint64_t cache_key;  /* the second word of a block in a thread's cache, or 0 */

    uint64_t counts[MALLOC_FAST_BINS];
    uint64_t checksum;
    int64_t buckets[FAST_TALLY_BUCKETS]; /* their squares add up to about what has not cancelled */
};

/** The slow part of fast_tally_add(). */
void fast_tally_count(struct fast_tally *tally, uint64_t address, uint64_t size, uint64_t link);

/** Count the @chunk at @address, which seems to be live, if it looks like one on a fast bin. */
static inline void fast_tally_add(struct fast_tally *tally, uint64_t address,
                                  const struct malloc_chunk *chunk)
{
    uint64_t size = chunk_size(chunk->head), link = chunk_decode_link(address, chunk->data[0]);
    if ((!link || link - tally->start < tally->end - tally->start) && link % CHUNK_ALIGNMENT == 0 &&
        size < CHUNK_MIN_BYTES + MALLOC_FAST_BINS * CHUNK_ALIGNMENT &&
        (!tally->cache_key || chunk->data[1] != tally->cache_key))
        fast_tally_count(tally, address, size, link);
}

enum tally_verdict {
    TALLY_EXACT,
    TALLY_CLOSE,   /* within about 1%, and the lists are too long to follow */
    TALLY_USELESS, /* the lists have to be followed */
};

/** Call this once, after the walk, with the first chunk of each bin in @heads. */
enum tally_verdict fast_tally_judge(struct fast_tally *tally,
                                    const uint64_t heads[MALLOC_FAST_BINS]);
