/* What the tool and the sampler say to each other. Both are one program, so structs will do. */
#pragma once

#include "proc/proc_text.h"
#include "sample/plan.h"
#include "sample/snapshot.h"

enum request_type {
    REQUEST_PROCESS, /* sample it, from REQUEST_START on or at once */
    REQUEST_START,   /* start the command, if there is one, and the clock */
    REQUEST_PLAN,    /* for thread `tid` or, with 0, for the threads that have none of their own */
    REQUEST_FINISH,
};

#define FIRST_PROGRAM_SERIAL 1

struct request {
    enum request_type type;
    pid_t pid, tid;
    uint32_t program_serial; /* a plan is void once the process has left this program */
    struct capture_plan plan;
};

/** What an event about a thread is evidence of. */
enum sample_kind {
    SAMPLE_NONE,     /* only the totals are new */
    SAMPLE_RUNNING,  /* it was on a core at the tick */
    SAMPLE_QUEUED,   /* it was runnable, but at a place that is no fair sample of its work */
    SAMPLE_WAITING,  /* it was blocked, or had been woken and had not left the call yet */
    SAMPLE_MISSED,   /* it was running, but there is no snapshot */
    SAMPLE_RUNNABLE, /* it was running or queued at the tick, and other samples tell where */

    /* These do not fall on ticks, and each stands for a period of its CPU time. */
    SAMPLE_KERNEL,    /* its clock fired in the kernel */
    SAMPLE_USER,      /* or in its own code */
    SAMPLE_BACKUP,    /* likewise, but stops may stand in for it */
    SAMPLE_TRIGGERED, /* such a stop */
    SAMPLE_ONLY_USER, /* its own code, while nothing samples its time in the kernel */
    SAMPLE_KIND_COUNT,
};

static inline bool sample_kind_is_clocked(enum sample_kind kind)
{
    return kind >= SAMPLE_KERNEL;
}

/** Since the recording began. */
struct thread_totals {
    int64_t run_ns, delay_ns, runs, minor_faults, major_faults;
    int64_t cpu_ticks, system_ticks; /* as in proc_stat */
    bool are_unread;                 /* it was gone too soon, so only run_ns is known */
};

/** How long a thread runs at a time, or INT64_MAX if it is too early to tell. */
static inline int64_t mean_burst_ns(const struct thread_totals *totals, int64_t stops)
{
    /* Each of our stops adds a run, or two on our own core. */
    int64_t bursts = totals->runs - stops;
    return bursts > 20 ? totals->run_ns / bursts : INT64_MAX;
}

struct thread_event {
    char name[PROC_NAME_SIZE];
    char state;    /* as in /proc */
    bool is_new;   /* it started during the recording */
    bool replaces; /* the last snapshot, which a new plan made stale */
    enum sample_kind kind;
    uint32_t plan_serial;
    int64_t moved_after_ns; /* the last tick that found it where it was before; 0 if unknown */
    int64_t period_ns; /* how much time the sample stands for, given the rate it was taken at */
    int64_t pause_ns;  /* 0 if the thread was not stopped */
    struct thread_totals totals;
    struct snapshot snapshot; /* its parts follow the event */
};

/** Turn it into a sample that was missed, if it is one at all. */
static inline void thread_event_drop_snapshot(struct thread_event *event)
{
    if (event->kind != SAMPLE_NONE)
        event->kind = SAMPLE_MISSED;
    snapshot_drop_memory(&event->snapshot);
}

/** Since the process began. */
struct process_event {
    char name[PROC_NAME_SIZE];
    struct program_id program;
    uint32_t program_serial; /* counts the programs that it was seen to run */
    bool is_new;             /* it started during the recording */
    bool has_called_exec;
    int64_t start_ticks;
    int64_t cpu_ns, children_cpu_ns;
    int64_t rss_bytes; /* 0 once it has exited */
};

struct clock_totals {
    int64_t period_ns;
    int64_t firings, lost_firings; /* the second because a ring was full */
    int64_t refused_threads;       /* that could not be given a clock */
    int errnum;                    /* why the last of those could not */
};

struct sampler_totals {
    int64_t ticks, missed_ticks, late_ticks;
    int64_t captures, skipped_captures; /* of threads that had run; skipped to limit the overhead */
    int64_t refused_stops;              /* another tracer had the thread, or we lost permission */
    int64_t dropped_snapshots;          /* the tool did not keep up */
    int64_t disturbed_calls, threads_left_alone; /* by interrupts, and by the guard */
    struct clock_totals clocks;
};

enum event_type {
    EVENT_STARTED,      /* pid: the command, or 0; code: the errno that kept it from starting */
    EVENT_PROCESS,      /* first on REQUEST_PROCESS, then after exec and now and then */
    EVENT_PROCESS_EXIT, /* follows the exit of its threads; code: EMFILE if it was left out */
    EVENT_THREAD,
    EVENT_THREAD_EXIT,
    EVENT_FIRST_TICK,   /* it is over, and so every thread has had its turn */
    EVENT_TOTALS,       /* those so far, if asked for */
    EVENT_END,          /* sampling is over; code: the errno that ended it, or 0 */
    EVENT_COMMAND_EXIT, /* code: its status, as a shell gives it */
};

struct event {
    enum event_type type;
    pid_t pid, tid;
    int code;
    int64_t time_ns;
    union {
        struct thread_event thread;
        struct process_event process;
        struct sampler_totals totals;
    };
};
