/* One thread of a recording: turns the sampler's events about it into samples. */
#pragma once

#include "inspect/calls.h"
#include "recorder/ledger.h"
#include "recorder/program.h"
#include "recorder/readings.h"
#include "recorder/wait_timer.h"

/** What wait_namer.h knows of a thread. */
struct wait_naming {
    bool has_run;    /* since its wait was read, so that it may be another */
    bool has_holder; /* who may change meanwhile */
    bool is_poll;
    int64_t read_ns, next_poll_ns;
    int64_t holder_tid, holder_since_ns; /* whom each reading since then has found */
};

struct recorder_thread {
    struct recording *recording;
    pid_t tid;
    char name[PROC_NAME_SIZE];
    char *runtime_name; /* or NULL */
    int64_t next_naming_ns;
    bool is_new; /* it started during the recording */
    int64_t since_ns, ended_ns, stops;
    struct syscall_state call; /* that it was last seen blocked in */
    struct stopped_place stopped_at;
    struct wait_timer timer;
    int64_t final_wait_ns; /* when the wait that it ended in was first seen, or 0 */
    struct wait_naming naming;
    int64_t placed_ns;           /* when its last stack was taken */
    int64_t unread_blocked_ns;   /* its longest blocked wait to end since it was last read */
    int64_t earlier_alloc_bytes; /* in the periods before this one */
    struct sample_thread sampled;
    struct ledger ledger;
    struct program_thread in_program;
};

/** Begin with the first @event about it. Its time counts from @since_ns. */
struct recorder_thread *recorder_thread_new(struct recording *recording,
                                            const struct sample_process *process,
                                            const struct event *event, pid_t ns_tid,
                                            int64_t since_ns);
void recorder_thread_free(struct recorder_thread *thread);

/** Take in an EVENT_THREAD. @program is NULL while its process has none. */
void recorder_thread_handle(struct recorder_thread *thread, struct program *program,
                            enum thread_origin origin, const struct event *event);

/** From @time_ns on, only the call of its wait is known: it has run, and may wait for another
 * thing. */
void recorder_thread_unname_wait(struct recorder_thread *thread, int64_t time_ns);

/** Ask its runtime for its name, unless that was done lately. */
void recorder_thread_update_name(struct recorder_thread *thread, struct program *program,
                                 int64_t time_ns);

/** Whether it has the best stack that it is going to get without moving. */
bool recorder_thread_is_captured(const struct recorder_thread *thread);

/** Its totals, which reach to @time_ns. */
struct thread_reading recorder_thread_read(struct recorder_thread *thread, int64_t time_ns);

/** Send its samples and figures up to @time_ns, and let the figures count from zero again. */
void recorder_thread_end_period(struct recorder_thread *thread, int64_t time_ns);

/** It has exited, or sampling is over: send its last samples. */
void recorder_thread_end(struct recorder_thread *thread, int64_t time_ns);
