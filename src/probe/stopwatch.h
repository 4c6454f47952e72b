/* Measures what a hit costs on this machine, by probing two functions of our own in the same way.
 */
#pragma once

#include "probe/attachment.h"

#define STOPWATCH_READINGS 15

struct hit_costs {
    double emulated_ns, stepped_ns;
};

/** It must stay at its address. Its probes go when the process exits. */
struct stopwatch {
    struct probe_plan plan;
    struct probe_tables tables;
    struct probe_subject subject;
    struct elf_headers headers;
    struct attachment attachment;
    double emulated_ns[STOPWATCH_READINGS], stepped_ns[STOPWATCH_READINGS]; /* the latest */
    size_t count;
};

/** Probe the calling process, through the same kind of attachment as its target. */
struct error *stopwatch_start(struct stopwatch *stopwatch, bool as_link);

/** Take one more reading, which lasts under a millisecond, and return the median of the latest. */
struct hit_costs stopwatch_read(struct stopwatch *stopwatch);
