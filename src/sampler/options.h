/* What the sampler is started with. It is a fork of the tool, so pointers keep their meaning. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "sampler/perf_event.h"

/** How running threads are sampled. Blocked ones are read in the same way by all. */
enum sampling_method {
    METHOD_INTERRUPT, /* stops wherever they are, with a guard against harm (guard.h) */
    METHOD_EVENTS,    /* stops only in their own code (trigger.h), and a clock for the rest */
    METHOD_NO_STOP,   /* the clock alone (task_clock.h) */
};

struct sampler_options {
    int frequency_hz;     /* 0: a single pass, with one snapshot of each thread */
    int64_t duration_ns;  /* 0: until REQUEST_FINISH */
    double max_overhead;  /* a fraction of a thread's time, or 0 for no limit */
    int64_t totals_ns;    /* how often to send EVENT_TOTALS, or 0 for never */
    int64_t idle_tick_ns; /* the time between ticks while the targets are idle, or 0 */
    int64_t batch_ns;     /* how long events may wait for more, if the tool need not answer them */
    bool stops_sparingly; /* none that a clock could replace, which costs us half as much */
    bool never_stops, wants_kernel_frames;
    struct perf_access perf;

    char *const *command;                     /* to start as the sampler's child, or NULL */
    void (*before_exec)(const char *context); /* runs in that child; may be NULL */
    const char *before_exec_context;
    int niceness; /* for that child: ours, before we raised it */

    /* With filters, a thread that `matches` rejects is never stopped. It is still read, since
     * it can be renamed or be part of a deadlock. */
    const char *const *thread_filters;
    size_t thread_filter_count;
    bool (*matches)(const char *const *filters, size_t count, int64_t tid, const char *name);
};

/** A clock that cannot fire in the kernel would leave the time there unexplained. */
static inline enum sampling_method sampler_method(const struct sampler_options *options)
{
    if (options->never_stops)
        return METHOD_NO_STOP;
    return options->perf.reach == PERF_REACH_KERNEL ? METHOD_EVENTS : METHOD_INTERRUPT;
}
