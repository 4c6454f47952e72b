/* Decides when each tick falls. It reads no clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker {
    int64_t start_ns, interval_ns;
    int64_t slot;                 /* each slot of one interval has one tick */
    int64_t previous_ns, tick_ns; /* when the last tick and the present one began */
    int64_t next_ns;
    int64_t reordered_ns; /* when a stop last changed who runs next, among threads that sleep */
    int64_t ticks, missed_ticks, late_ticks;
    uint64_t random;
};

/** The first tick is due at once. A @frequency_hz of 0 gives the retries of a single pass. */
struct ticker ticker_start(int frequency_hz, int64_t now_ns, uint64_t seed);

void ticker_begin_tick(struct ticker *ticker, int64_t now_ns);

/**
 * Set `next_ns`. Returns whether threads share cores with each other or with us, so that the tick
 * might have to wait for one of them.
 */
bool ticker_end_tick(struct ticker *ticker, int64_t now_ns);
