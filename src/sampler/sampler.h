/*
 * The tool's handle on the sampler: a small process that alone stops threads. It is outside the
 * terminal's process group and never waits for the tool, so whatever happens to the tool, no
 * thread stays stopped.
 */
#pragma once

#include "sampler/protocol.h"
#include "util/error.h"

struct sampler_options {
    int frequency_hz;    /* 0: look at each thread once */
    int64_t duration_ns; /* 0: until REQUEST_FINISH */
    double max_overhead; /* a fraction of a thread's time, or 0 for no limit */

    char *const *command;                     /* to start as the sampler's child, or NULL */
    void (*before_exec)(const char *context); /* runs in that child; may be NULL */
    const char *before_exec_context;

    /* With filters, a thread that `matches` rejects is never stopped. It is still read, since
     * it can be renamed or be part of a deadlock. */
    const char *const *thread_filters;
    size_t thread_filter_count;
    bool (*matches)(const char *const *filters, size_t count, int64_t tid, const char *name);
};

struct sampler;

/** Fork the sampler. Call this before starting a thread or handling a signal. */
struct error *sampler_new(const struct sampler_options *options, struct sampler **sampler_ret);

/** End the sampler and wait for it. A command that still runs is left running. */
void sampler_free(struct sampler *sampler);

pid_t sampler_pid(const struct sampler *sampler);

/** Queue @request; sampler_receive() sends it. */
void sampler_request(struct sampler *sampler, struct request request);

/** Wait up to @timeout_ns for a batch of events, or a signal. False if the sampler has ended. */
bool sampler_receive(struct sampler *sampler, int64_t timeout_ns);

/** The next event of the batch. Its stack bytes last until the next sampler_receive(). */
bool sampler_next(struct sampler *sampler, struct event *event_ret);
