/* The parts of the sampler, which outlast each of its tracing threads. */
#pragma once

#include <stdatomic.h>

#include "sampler/options.h"
#include "sampler/thread_table.h"
#include "sampler/tracer.h"

/** The stops that are under way. */
struct stops {
    struct tracer tracer;
    VEC(struct pending_stop) pending;
    int64_t refused;
    atomic_uint heartbeat; /* these two are for the watchdog */
    atomic_bool any_pending;
};

struct session {
    const struct sampler_options *options;
    struct channel channel;
    int child_signal_fd;
    pid_t command; /* 0 if there is none, or no longer */
    bool finishing, ended;

    struct ticker ticker;
    struct thread_table table;
    struct stops stops;
    struct stack_copier *copier;
    struct outbox outbox;
    int64_t captures, skipped_captures;

    struct priority priority;
    struct placement placement;
    struct nudger nudger;
};

static inline bool session_is_single_pass(const struct session *session)
{
    return !session->options->frequency_hz;
}
