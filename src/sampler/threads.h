/* What the sampler knows of a process and of its threads. */
#pragma once

#include <time.h>

#include "proc/program_mark.h"
#include "sampler/protocol.h"
#include "sampler/scheduling.h"
#include "sampler/stack_copy.h"
#include "sampler/verdict.h"

/** What the reading of all threads' files shares. */
struct file_budget {
    size_t descriptors;        /* how many more may be kept open */
    struct priority *priority; /* which is given up during a long run of reads */
};

struct sampler_process {
    struct process process;
    struct file_budget *budget;
    int task_fd; /* its directory of threads */
    clockid_t cpu_clock;
    struct process_event facts; /* as last sent */
    int64_t next_report_ns;

    /* These last until exec. */
    struct program_mark program;
    struct capture_plan plan;
    int maps_fd;      /* or -1 */
    bool called_exec; /* a thread has shown another program */

    VEC(struct sampler_thread *) threads;
    bool listed;         /* they have been listed at least once */
    bool needs_list;     /* one has come or gone */
    uint64_t task_links; /* the link count of task_fd at the last listing */

    VEC(struct sampler_thread *) hot; /* those that are read at every tick */
    bool needs_sweep;                 /* read the cold ones too at the next tick */
    int64_t seen_run_ns;              /* the sum of all run time that was read from its threads */
    int64_t unseen_run_ns;            /* what its own clock had beyond that after the last sweep */
    int64_t next_check_ns;
};

struct sampler_thread {
    struct sampler_process *owner;
    pid_t tid;
    int schedstat_fd, stat_fd; /* kept open while it is hot, or -1 */
    bool is_new, is_hot, has_exited;
    bool announced;    /* the tool has heard of it */
    int64_t active_ns; /* when it was last seen to have run */
    int64_t slept_ns;  /* when it was last seen to have gone to sleep */

    struct proc_stat stat;
    struct proc_schedstat sched, sched_at_tick;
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
    bool woken_by_us; /* its latest run was only for a stop of ours */
    struct thread_switches switches;
    int64_t stops, paused_ns;
};

static inline const struct capture_plan *thread_plan(const struct sampler_thread *thread)
{
    return thread->plan ? thread->plan : &thread->owner->plan;
}

/** Whether it is still where its last snapshot found it, as of the last reading of `sched`. */
static inline bool thread_rests(const struct sampler_thread *thread)
{
    return thread->resting_runs == thread->sched.runs;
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
