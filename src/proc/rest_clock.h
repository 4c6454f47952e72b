/*
 * How long ago a thread last ran, from `se.exec_start` in its `sched` file.
 *
 * That is a reading of the scheduler's clock for one core, which leaves out the time that the core
 * lost to interrupts and to a hypervisor. The clocks of two cores thus drift apart, by hours on an
 * old virtual machine, and only a thread that is on the same core can tell the time by it. So we
 * move there for a moment, but never to a core that we could not have been put on anyway.
 */
#pragma once

#include "proc/process.h"
#include "util/hash.h"

/** Start with a zeroed one. */
struct rest_clock {
    struct int_map offsets; /* from the clock of each core to clock_now_ns() */
    int64_t spent_ns;
};

/** A time at or before which thread @tid, which is not running, last ran; or 0. Stores how often it
 * has run. */
int64_t rest_clock_last_run_ns(struct rest_clock *clock, const struct process *process, pid_t tid,
                               int64_t *runs_ret);

void rest_clock_free(struct rest_clock *clock);
