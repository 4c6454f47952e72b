/* The only code that opens perf events. Each counts the CPU time of one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/error.h"

/** The most that the kernel copies of a stack. */
#define PERF_STACK_BYTES 65528

/** In which code an event of ours may fire. */
enum perf_reach {
    PERF_REACH_NONE,
    PERF_REACH_USER,
    PERF_REACH_KERNEL, /* and user code */
};

struct perf_access {
    enum perf_reach reach;
    int errnum; /* why it is not further */
};

/** Try events on ourselves. */
struct perf_access perf_access_probe(void);

/** Why @access does not reach the kernel, and what would change that. */
struct error *perf_access_explain(struct perf_access access);

/** What each firing of a clock records, besides the thread, the time and its registers. */
struct perf_clock {
    enum perf_reach reach;
    bool with_kernel_chain;
    uint32_t stack_bytes;
    int64_t period_ns;
};

/* These return a descriptor, or -1 with errno set. */

/** A clock on @tid, which is not running yet. It also records an exec. */
int perf_open_clock(const struct perf_clock *clock, pid_t tid);

/** A running one for the time on @cpu of @tid and of the threads that it starts from now on. */
int perf_open_inherited_clock(const struct perf_clock *clock, pid_t tid, int cpu);

/**
 * An event that, each time it is set off, sends @signal to @tid after @period_ns of CPU time. If
 * the thread is in the kernel by then, it tries again a period later.
 */
int perf_open_trigger(pid_t tid, int signal, int64_t period_ns);

/** Let an event that is not running fire once. */
bool perf_run_once(int fd);

/** Let it fire every @period_ns. */
bool perf_run(int fd, int64_t period_ns);

/** Let its next period be a whole one. Unless its thread is off its core, this interrupts it. */
bool perf_begin_period(int fd, int64_t period_ns);

/** The CPU time for which it has run, or -1. */
int64_t perf_read_count(int fd);

/** Have it write to the ring of @ring_fd. */
bool perf_share_ring(int fd, int ring_fd);
