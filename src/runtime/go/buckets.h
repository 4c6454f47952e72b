/* The records of Go's memory profile: one bucket for each stack and size, in a list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GO_BUCKET_MAX_DEPTH 1026 /* what GODEBUG=profstackdepth allows */
#define GO_COUNTS_MAX_WORDS 16

/** As the runtime lays it out. The stack follows it, and then the counts. */
struct go_bucket {
    uint64_t next_in_hash, next, type, hash, size, depth;
};

/** Numbers of sampled objects. */
struct go_counts {
    uint64_t allocated;
    uint64_t judged, freed; /* those of which a collection has told, and those that it freed */
    uint64_t per_cycle;     /* about how many have come between two collections of late */
};

/** Whether @bucket is one of the memory profile, with a possible size and depth. */
bool go_bucket_is_valid(const struct go_bucket *bucket);

/**
 * How many words the counts of a bucket take, going by the GO_COUNTS_MAX_WORDS @words at those of
 * one for objects of @size; 0 if they do not tell.
 */
size_t go_counts_guess_words(const uint64_t *words, uint64_t size);

/** Parse the @count @words of a bucket's counts. False if they are impossible. */
bool go_counts_parse(const uint64_t *words, size_t count, struct go_counts *counts_ret);

/** How many of the objects that were allocated between @start and @now are known to be live. */
uint64_t go_counts_kept(const struct go_counts *start, const struct go_counts *now);
