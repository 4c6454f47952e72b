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

    int64_t idle_interval_ns; /* see ticker_note_work(); 0 if it never slows down */
    int64_t allowance_ns;     /* how much more CPU time the targets may use, and still be idle */
    bool is_slow;
};

/** The first tick is due at once. A @frequency_hz of 0 gives the retries of a single pass. */
struct ticker ticker_start(int frequency_hz, int64_t now_ns, uint64_t seed);

void ticker_begin_tick(struct ticker *ticker, int64_t now_ns);

/**
 * The targets have used @cpu_ns since the last tick. While they stay under 1% of a core and none
 * @is_running, ticks come only every `idle_interval_ns`, since waking up is most of what they cost.
 */
void ticker_note_work(struct ticker *ticker, int64_t cpu_ns, bool is_running);

/**
 * Set `next_ns`. Returns whether threads share cores with each other or with us, so that the tick
 * might have to wait for one of them.
 */
bool ticker_end_tick(struct ticker *ticker, int64_t now_ns);
