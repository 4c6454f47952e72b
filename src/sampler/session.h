/* The parts of the sampler, which outlast each of its tracing threads. */
#pragma once

#include <stdatomic.h>

#include "sampler/errand.h"
#include "sampler/options.h"
#include "sampler/thread_table.h"
#include "sampler/tracer.h"
#include "sampler/trigger_pace.h"

/** The stops that are under way. */
struct stops {
    struct tracer tracer;
    VEC(struct pending_stop) pending;
    int64_t refused, disturbed_calls;
    int64_t slow_seizes_ns; /* spent waiting for threads that job control had stopped */
    struct trigger_pace pace;
    struct errand errand;
    bool is_stalled;       /* that errand waits for a lock, so no memory can be read */
    atomic_uint heartbeat; /* these two are for the watchdog */
    atomic_bool any_pending;
};

/** A running thread that is to be stopped in this tick. */
struct due_stop {
    struct sampler_thread *thread;
    int64_t period_ns;
    bool by_trigger;
};

struct session {
    const struct sampler_options *options;
    enum sampling_method method;
    struct channel channel;
    int child_signal_fd;
    pid_t command; /* 0 if there is none, or no longer */
    bool finishing, ended;
    bool has_requests; /* since the last tick */

    struct ticker ticker;
    struct thread_table table;
    struct stops stops;
    VEC(struct due_stop) due_stops;
    struct task_clocks *clocks;
    struct stack_copier *copier;
    struct outbox outbox;
    int64_t captures, skipped_captures, threads_left_alone;
    int64_t steady_threads, steady_threads_before; /* in this tick, and in the last */
    int64_t catch_up_ns;                           /* when running_catch_up() is due, or 0 */
    pid_t tracing_tid;

    struct priority priority;
    struct placement placement;
    struct nudger nudger;
};

static inline bool session_is_single_pass(const struct session *session)
{
    return !session->options->frequency_hz;
}

/** Unless so, other threads have been read or stopped since the tick read a thread's counters. */
static inline bool session_has_one_hot_thread(const struct session *session,
                                              const struct sampler_process *process)
{
    return session->table.processes.count == 1 && process->hot.count <= 1;
}
