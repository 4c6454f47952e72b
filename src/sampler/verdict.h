/* What a stop means. These are pure functions of what was read before and during it. */
#pragma once

#include "sampler/protocol.h"
#include "util/clock.h"

/** A thread on another core stops within this. */
#define PROMPT_STOP_NS (150 * NS_PER_US)

/** A stop from another core lands some microseconds late, which matters in shorter bursts. */
#define SHORT_BURST_NS (700 * NS_PER_US)

/** How often a thread has left a core, read at the end of a stop. */
struct thread_switches {
    int64_t voluntary, forced; /* each of our stops is a voluntary one */
    int64_t run_ns;
    int64_t stops; /* which stop that was, counted from 1 */
};

/** A thread that has been asked to stop and has not yet. */
struct pending_stop {
    pid_t tid;
    int64_t tick_ns, interrupt_ns;
    int64_t tick;      /* the count of ticks at the time */
    int64_t period_ns; /* what the sample will stand for */
    struct proc_schedstat at_tick, at_interrupt;
    uint64_t blocked_signals; /* as seen after the seize, if at all */
    int trigger_signal;       /* 0 for an interrupt */
    int64_t trigger_period_ns;
    int64_t give_up_ns; /* when to stop waiting for it; 0 for never */
    bool is_given_up;   /* it is only seized, which the end of the tracing thread will undo */
    bool on_our_core;
    bool for_registers; /* it was blocked, and its plan wants them */
    bool contended;     /* other stops were pending meanwhile */
    bool blocked;       /* it was since seen in a sleep that a stop does not end */
};

/** All that is known of a stop once the thread runs again. */
struct stop_facts {
    struct pending_stop asked;
    int64_t stopped_ns, released_ns;
    struct proc_schedstat sched; /* in the stop; as at the interrupt if it cannot have changed */
    int64_t ticks, interval_ns;  /* of the ticker, now */
    bool is_real_time;           /* the sampler is */

    bool job_control; /* its process is stopped, and will stay so */
    int64_t call;     /* the system call that it was in, or SYSCALL_NONE */
    int64_t call_result;
    bool interrupted;   /* the stop broke off that call */
    int64_t trigger_ns; /* how much CPU time the trigger took to fire; -1 if the stop is not its */

    struct thread_totals totals;
    int64_t earlier_stops;
    struct thread_switches switches_before, switches; /* the second if verdict_needs_switches() */
};

struct last_stop {
    int64_t asked_ns, released_ns;
    struct registers registers;
};

struct verdict {
    enum sample_kind kind;
    int64_t period_ns, pause_ns;
};

struct verdict verdict_of(const struct stop_facts *stop);

/** Whether the verdict depends on `sched`, which then has to be read before the release. */
bool verdict_needs_sched(const struct stop_facts *stop);

/** Whether it depends on `switches`, which are slow to read. */
bool verdict_needs_switches(const struct stop_facts *stop);

/**
 * Whether a thread that is in the kernel at @snapshot is there only for @stop. To stop and to go on
 * is work in the kernel, but not the program's.
 */
bool verdict_is_part_of_stop(const struct last_stop *stop, const struct snapshot *snapshot);

bool verdict_has_short_bursts(const struct thread_totals *totals, int64_t stops);

/** Whether a thread often has to wait for a core. */
bool verdict_is_crowded(const struct thread_totals *totals);

/** The period of a clock that samples at @frequency_hz, as far as @max_overhead allows. */
int64_t verdict_clock_period_ns(int frequency_hz, double max_overhead);

/**
 * The share of ticks at which a thread can be sampled, if its pauses may take up @max_overhead of
 * its time and @stops of them have taken @paused_ns.
 */
double verdict_affordable_share(double max_overhead, int64_t interval_ns, int64_t stops,
                                int64_t paused_ns);
