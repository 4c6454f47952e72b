/*
 * Keeping up with the processes and their threads. Those that ran lately are hot and read at every
 * tick. The cold ones are swept only when the process's CPU clock shows that one must have run.
 */
#pragma once

#include "sampler/outbox.h"
#include "sampler/ticker.h"
#include "util/hash.h"

/** Set the first five fields; the rest start zeroed. */
struct thread_table {
    struct outbox *outbox;
    const struct ticker *ticker;
    struct task_clocks *clocks;
    struct priority *priority;
    uint64_t start_ticks; /* of the recording, in the unit of proc_stat.start_ticks */

    VEC(struct sampler_process *) processes;
    struct int_map threads; /* by tid */
    bool has_reaped;        /* a process may be gone before the next tick shows it */
};

/**
 * Add the process @pid. If it is gone already, the tool is told that it exited. @may_be_new is
 * false for a process that is known to be older than the recording.
 */
void thread_table_add(struct thread_table *table, pid_t pid, bool may_be_new);

/** Each gives NULL if there is none. */
struct sampler_process *thread_table_find_process(const struct thread_table *table, pid_t pid);
struct sampler_thread *thread_table_find_thread(const struct thread_table *table, pid_t tid);

/**
 * Read the counters of the hot threads, and make hot each thread that is new or has run. With
 * @is_last, the check for cold threads that have run is made even if it is not due.
 */
void thread_table_read_counters(struct thread_table *table, bool is_last);

/** The CPU time that the threads were seen to use since the last call. */
int64_t thread_table_take_run_ns(struct thread_table *table);

/** Whether no thread has run since the last call, and no process is due to be reported on. */
bool thread_table_is_unchanged(struct thread_table *table);

/** Whether a thread was runnable when it was last read. */
bool thread_table_has_running(const struct thread_table *table);

/** Act on the exits and the execs that the tick has shown. */
void thread_table_settle(struct thread_table *table);

/** @pid is a zombie that is about to be reaped: take its last totals. */
void thread_table_note_exit(struct thread_table *table, pid_t pid);

/** Send the last totals of every process and thread, and sample them no more. */
void thread_table_finish(struct thread_table *table);
