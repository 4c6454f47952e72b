/* What the sampler knows of a process and of its threads. */
#pragma once

#include <time.h>

#include "proc/program_mark.h"
#include "sampler/habits.h"
#include "sampler/protocol.h"
#include "sampler/ring.h"
#include "sampler/scheduling.h"
#include "sampler/sightings.h"
#include "sampler/stack_copy.h"
#include "sampler/verdict.h"
#include "util/descriptors.h"

#define WAKING_RUN_NS (200 * NS_PER_US) /* ample for a thread to stop and block again */

/** A thread that works much in the kernel, and so might take its process's mmap_lock. */
struct kernel_user {
    pid_t tid;
    int64_t seen_ns;
};

struct sampler_process {
    struct process process;
    struct priority *priority; /* which is given up during a long run of reads */
    clockid_t cpu_clock;
    struct process_event facts; /* as last sent */
    int64_t next_report_ns;

    /* These last until exec. */
    struct program_mark program;
    struct capture_plan plan;
    int maps_fd;      /* a spare, or -1 */
    bool called_exec; /* a thread has shown another program */

    VEC(struct sampler_thread *) threads;
    bool listed;         /* they have been listed at least once */
    bool needs_list;     /* one has come or gone */
    uint64_t task_links; /* the link count of its task directory at the last listing */

    VEC(struct sampler_thread *) hot; /* those that are read at every tick */
    bool needs_sweep;                 /* read the cold ones too at the next tick */
    int64_t seen_run_ns;              /* the sum of all run time that was read from its threads */
    int64_t taken_run_ns;             /* for thread_table_take_run_ns() */
    int64_t peeked_cpu_ns;            /* for thread_table_is_unchanged() */
    int64_t unseen_run_ns;            /* what its own clock had beyond that after the last sweep */
    int64_t next_check_ns;

    /* Its CPU time since the first listing, and the part that no thread was seen to spend. */
    int64_t measured_ns, brief_run_ns;
    int64_t first_cpu_ns, first_unseen_ns, next_measure_ns;
    struct inherited_clock *inherited_clock; /* or NULL */

    struct kernel_user kernel_users[2]; /* the latest first */
    uint64_t children_faults;           /* as last read */
    int64_t probed_tick;                /* when its mmap_lock was last tried */
    bool is_locked;                     /* it was held then */
    bool has_slow_lock;                 /* or at any such time */
    bool gets_ignored_signals;          /* which the kernel does not drop while it is traced */
};

/** See task_clock.h. */
struct thread_clock {
    int fd; /* or -1 */
    struct ring ring;
    int64_t first_period_ns; /* until it has fired once; then 0 */
    int64_t period_ns;       /* what a firing stands for */
    int64_t earliest_ns;     /* the first moment at which that period can end */
    int64_t prior_period_ns; /* what a firing from before then stands for */
    int64_t mean_period_ns;  /* that periods are drawn around */
    int64_t redraw_at;       /* this many firings */
    int64_t run_ns;          /* what its firings prove of totals.run_ns */
    uint32_t stack_bytes;    /* how much it copies; 0 for all that it can */
    size_t deepest_bytes;    /* of the stacks that it gave */
    int64_t firings;
    bool was_refused, was_fitted, is_handed_down;
};

/** See trigger.h. */
struct trigger {
    int fd; /* or -1 */
    int signal;
    int64_t period_ns;
    int64_t count_ns;                  /* of the event, after its last firing */
    int sigurg_trust, sigsetxid_trust; /* that its own code runs with each unblocked */
    int64_t sleeps, run_ns;            /* when its mask was last read */
    int tries;                         /* to catch it between ticks */
    int misses;                        /* how often in a row it has not brought a stop */
};

struct transfer_totals {
    int64_t read_bytes, reads, streamed_bytes, writes; /* streamed: written, but not to a disk */
};

/** See guard.h. */
struct guard {
    bool is_off_limits, has_looked, has_intervened;
    int64_t wary_until_ns, next_look_ns;
    int64_t started_over; /* 1 + the call that the last stop made do that, or 0 */
    struct transfer_totals transfers;
    struct sightings sightings;
};

/** Of a blocked thread that we woke for a stop, until it is seen blocked again. */
struct waking {
    char state; /* that it was in, or 0 */
    int64_t run_ns;
};

struct sampler_thread {
    struct sampler_process *owner;
    pid_t tid;
    int schedstat_fd, stat_fd; /* spares while it is hot, or -1 */
    bool is_new, is_hot, has_exited;
    bool announced; /* the tool has heard of it */
    int64_t found_ns;
    int64_t active_ns; /* when it was last seen to have run */
    int64_t slept_ns;  /* when it was last seen to have gone to sleep */

    struct proc_stat stat;
    struct proc_schedstat sched, sched_at_tick;
    struct proc_status status;
    struct thread_totals totals;
    struct thread_totals sure_totals; /* as of the last sign that there has been no exec */

    struct capture_plan *plan; /* NULL while its process's will do */
    uint64_t thread_pointer;
    struct usual_range usual_range;

    bool has_snapshot;      /* the tool has a stack for it */
    bool is_stale;          /* that snapshot lacks something that its plan asks for now */
    int64_t resting_runs;   /* while its count of runs is this, that snapshot holds; or -1 */
    uint64_t resting_hash;  /* of the stack that it was blocked with, or 0 */
    int64_t moved_after_ns; /* if it has left that place, the last tick that found it there */

    bool is_stopping; /* it has a pending stop */
    struct waking waking;
    struct thread_switches switches;
    int64_t stops, paused_ns;
    struct last_stop last_stop;

    struct habits habits;
    int64_t next_review_ns;
    bool is_runnable;                   /* as the tool was last told */
    struct proc_schedstat passed_sched; /* while `sched` equals this, there is nothing to do */
    int64_t queued_excess;              /* see thread_files_is_on_a_core() */
    bool is_deep;                       /* a clock could not copy all of its stack */
    bool stops_stand_in;                /* for its clock's samples of its own code */
    struct thread_clock clock;
    struct trigger trigger;
    struct guard guard;
};

static inline const struct capture_plan *thread_plan(const struct sampler_thread *thread)
{
    return thread->plan ? thread->plan : &thread->owner->plan;
}

/** Whether a clock's samples would lack something that a stop gives. */
static inline bool thread_needs_stops(const struct sampler_thread *thread)
{
    const struct capture_plan *plan = thread_plan(thread);
    return plan->wants_stops || plan->read_count || thread->is_deep || thread->clock.was_refused;
}

/** Whether it is still where its last snapshot found it, as of the last reading of `sched`. */
static inline bool thread_rests(const struct sampler_thread *thread)
{
    return thread->resting_runs == thread->sched.runs;
}

/** The state that it would be in without us. A stop can leave it waiting for a core for long. */
static inline char thread_own_state(const struct sampler_thread *thread)
{
    bool is_our_doing = thread->waking.state &&
                        (thread->stat.state == 'R' || thread->stat.state == 't') &&
                        thread->sched.run_ns - thread->waking.run_ns < WAKING_RUN_NS;
    return is_our_doing ? thread->waking.state : thread->stat.state;
}

/** Whether it is still runnable as it was last passed over. A sleep would change its run time. */
static inline bool thread_is_passed(const struct sampler_thread *thread)
{
    return thread->is_runnable && thread->sched.runs == thread->passed_sched.runs &&
           thread->sched.run_ns == thread->passed_sched.run_ns;
}

static inline void thread_make_hot(struct sampler_thread *thread)
{
    if (!thread->is_hot)
        VEC_PUSH(&thread->owner->hot, thread);
    thread->is_hot = true;
}

/** All that copying its stack goes by. */
static inline struct stack_source thread_stack_source(struct sampler_thread *thread)
{
    struct stack_source source = {thread->owner->process, thread->owner->program.id.stack_start,
                                  thread_plan(thread), &thread->usual_range};
    /* The thread itself is alive, whatever has become of the others. */
    source.process.live_tid = thread->tid;
    return source;
}
