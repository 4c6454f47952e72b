#include "heap/fast_tally.h"

#include "util/random.h"

/* Fewer chunks than this take less than a tenth of a second to follow. */
#define MANY_CHUNKS 32768
#define TOLERANCE 0.01

static void enter(struct fast_tally *tally, uint64_t address, int sign)
{
    if (!address)
        return;
    uint64_t hash = random_next(&address);
    tally->checksum += sign > 0 ? hash : -hash;
    tally->buckets[hash % FAST_TALLY_BUCKETS] += hash >> 63 ? sign : -sign;
}

void fast_tally_count(struct fast_tally *tally, uint64_t address, uint64_t size, uint64_t link)
{
    tally->counts[(size - CHUNK_MIN_BYTES) / CHUNK_ALIGNMENT]++;
    enter(tally, address, 1);
    enter(tally, link, -1);
}

enum tally_verdict fast_tally_judge(struct fast_tally *tally,
                                    const uint64_t heads[MALLOC_FAST_BINS])
{
    double chunks = 0, unmatched = 0;
    bool has_lists = false;
    for (size_t bin = 0; bin < MALLOC_FAST_BINS; bin++) {
        enter(tally, heads[bin], -1);
        chunks += (double)tally->counts[bin];
        has_lists |= heads[bin] != 0;
    }
    for (size_t i = 0; i < FAST_TALLY_BUCKETS; i++)
        unmatched += (double)tally->buckets[i] * (double)tally->buckets[i];
    if (!has_lists)
        return TALLY_USELESS;
    if (!tally->checksum)
        return TALLY_EXACT;
    return chunks >= MANY_CHUNKS && unmatched <= TOLERANCE * chunks ? TALLY_CLOSE : TALLY_USELESS;
}
