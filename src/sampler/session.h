/* The sampler's state, which outlasts each of its tracing threads. */
#pragma once

#include <stdatomic.h>

#include "proc/process.h"
#include "sampler/channel.h"
#include "sampler/sampler.h"
#include "sampler/scheduling.h"
#include "sampler/tracer.h"
#include "util/hash.h"

/** A process that is being sampled. */
struct watch {
    struct process process;
    int task_fd; /* its directory of threads */
    clockid_t cpu_clock;
    struct process_event facts; /* as last sent */
    bool listed;                /* its threads have been listed at least once */
    bool needs_list;            /* a thread has come or gone */
    bool needs_sweep;           /* read the cold threads too at the next tick */
    bool called_exec;           /* a thread showed another program than `facts` */
    bool copies_other_stacks, runs_go;
    int maps_fd;         /* of the present program, or -1 */
    uint64_t task_links; /* the link count of task_fd at the last listing */
    VEC(struct watched_thread *) threads;
    VEC(struct watched_thread *) hot; /* those that are read at every tick */
    int64_t seen_run_ns;              /* the sum of all run time that was read from its threads */
    int64_t unseen_run_ns;            /* what its own clock had beyond that after the last sweep */
    int64_t next_check_ns, next_report_ns;
};

/** How often a thread has left a core, read at the end of a stop. */
struct thread_switches {
    int64_t voluntary, forced; /* each of our stops is a voluntary one */
    int64_t run_ns;
    int64_t stops; /* which stop that was, counted from 1 */
};

#define STACK_AHEAD_BYTES (32 * KIB)

/** The part of a thread's stack that held all of its recent copies; at most STACK_AHEAD_BYTES. */
struct usual_span {
    uint64_t start, end;
    bool is_likely; /* to hold the next one too */
};

struct watched_thread {
    struct watch *watch;
    pid_t tid;
    int schedstat_fd, stat_fd; /* kept open while it is hot, or -1 */
    bool is_new, is_hot, is_held, has_exited;
    bool announced;    /* the tool has heard of it */
    bool has_snapshot; /* the tool has a stack for it */
    int64_t active_ns; /* when it was last seen to have run */
    int64_t slept_ns;  /* when it was last seen to have gone to sleep */

    struct proc_stat stat;
    struct proc_schedstat sched, sched_at_tick;
    struct thread_totals totals;
    struct thread_totals sure_totals; /* as of the last sign that there has been no exec */

    int64_t resting_runs;  /* while its count of runs is this, its last snapshot holds; or -1 */
    uint64_t resting_hash; /* of the stack that it was blocked with, or 0 */
    bool woken_by_us;      /* its latest run was only for a stop of ours */
    struct thread_switches switches;
    uint64_t thread_pointer;
    struct usual_span usual_span;
    size_t stack_limit; /* or 0 */
    int64_t stops, paused_ns;
};

/** A thread that has been asked to stop and has not yet. */
struct hold {
    pid_t tid;
    struct watched_thread *thread; /* NULL if it is no longer watched */
    int64_t tick_ns, interrupt_ns;
    int64_t tick;    /* the count of ticks at the time */
    int64_t span_ns; /* what the sample will stand for */
    struct proc_schedstat at_tick, at_look;
    bool on_our_core, requested;
    bool contended; /* other threads were held meanwhile */
    bool blocked;   /* it was since seen in a sleep that a stop does not end */
};

struct session {
    const struct sampler_options *options;
    struct channel channel;
    int child_signal_fd;
    pid_t command;                      /* 0 if there is none, or no longer */
    VEC(struct request) early_requests; /* those that came before REQUEST_START */

    VEC(struct watch *) watches;
    struct int_map threads; /* by tid */
    VEC(struct hold) holds;
    size_t descriptor_budget; /* how many more may be kept open */
    unsigned char *stack_buffer;
    unsigned char ahead_buffer[STACK_AHEAD_BYTES];

    struct tracer tracer;
    struct placement placement;
    struct nudger nudger;
    struct priority priority;
    atomic_uint heartbeat; /* these two are for the watchdog */
    atomic_bool holding;

    uint64_t random;
    uint64_t start_ticks; /* in the unit of proc_stat.start_ticks */
    int64_t start_ns, interval_ns;
    int64_t slot, next_tick_ns; /* each slot of one interval has one tick */
    int64_t tick_ns;            /* when the present tick began */
    int64_t reordered_ns; /* when a stop last changed who runs next, among threads that sleep */
    int64_t flush_ns;     /* when queued events are due to be sent */
    bool has_reaped;      /* a process may be gone before the next tick shows it */
    bool finishing, ended;
    struct sampler_totals totals;
};

void session_init(struct session *session, const struct sampler_options *options, int fd);

/** Queue @event, with the stack bytes of a thread event. Sets its time if that is 0. */
void session_send(struct session *session, struct event *event);

/** An EVENT_THREAD of SAMPLE_NONE with what was last read of @thread. */
struct event session_thread_event(const struct watched_thread *thread);

/** Queue a thread event. When the queue is full its snapshot is dropped and counted. */
void session_send_thread(struct session *session, struct watched_thread *thread,
                         struct event *event);
