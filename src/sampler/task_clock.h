/*
 * Sampling with no stop. A thread's clock is a perf event that fires after each period of its CPU
 * time, in its own code or in the kernel. The kernel then copies its registers and the inner 64 KiB
 * of its stack to a ring, which is read at the next tick.
 *
 * Each thread has a ring of its own. Clocks that share rings need one event for each thread and
 * core, and as each of those counts its own period, a thread that moves around would rarely fire.
 */
#pragma once

#include "sampler/firing.h"
#include "sampler/options.h"
#include "sampler/outbox.h"

/** What all clocks share. */
struct task_clocks {
    struct outbox *outbox;
    struct perf_clock setting;
    bool fires_once, serves_all, stops_may_stand_in;
    size_t ring_allowance, ring_bytes; /* what all rings should take at most, and what they do */
    uint64_t random;
    struct clock_totals totals;
    unsigned char scratch[RING_MAX_RECORD_BYTES];
};

/** It lasts as long as the process. */
struct task_clocks *task_clocks_new(const struct sampler_options *options, struct outbox *outbox);

/** Start the clock of @thread, unless it has one or was refused one. */
void task_clock_start(struct task_clocks *clocks, struct sampler_thread *thread);

/** Send the firings that are in its ring, if it has one. */
void task_clock_drain(struct task_clocks *clocks, struct sampler_thread *thread);

/** Drain it for the last time. */
void task_clock_close(struct task_clocks *clocks, struct sampler_thread *thread);

/** Send @firing of @thread as a sample that stands for @period_ns. */
void task_clock_send(struct task_clocks *clocks, struct sampler_thread *thread,
                     struct firing *firing, int64_t period_ns);

/** Map a ring of at most @size for @fd, within the allowance. False with errno set otherwise. */
bool task_clocks_map(struct task_clocks *clocks, struct ring *ring, int fd, size_t size);
void task_clocks_unmap(struct task_clocks *clocks, struct ring *ring);
