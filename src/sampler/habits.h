/*
 * How a thread has behaved lately, which decides how it is sampled. That must rest on its past: a
 * choice by where it is right now would favour some of its code. These functions read nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** A younger thread has too few ticks to show where its time goes. */
#define HABITS_TELLING_TICKS 5

/** Counters that only grow, as they stand since the thread began. */
struct habit_counters {
    int64_t run_ns, delay_ns, runs;
    int64_t sleeps; /* not counting our stops */
    int64_t cpu_ticks, system_ticks;
};

/** A zeroed one knows nothing yet. The sums fade as the thread runs or waits for a core. */
struct habits {
    struct habit_counters last;
    double run_ns, delay_ns, runs, sleeps, cpu_ticks, system_ticks;
};

void habits_update(struct habits *habits, struct habit_counters now);

/** It often has to wait for a core, and then for long. */
bool habits_queues_long(const struct habits *habits);

/** The part of its CPU time that is in the kernel; 0 while too little is known. */
double habits_system_share(const struct habits *habits);

bool habits_rarely_sleeps(const struct habits *habits);

/** It works for long stretches, mostly in its own code, so nearly every stop will succeed. */
bool habits_is_steady(const struct habits *habits);

/** Most of its work is within reach of stops that miss the first @blind_ns after each sleep. */
bool habits_can_be_caught(const struct habits *habits, int64_t blind_ns);

/** It shows no sign of making system calls that take any time. */
bool habits_only_computes(const struct habits *habits);
