/*
 * sampler/ is a small process that alone stops threads, and this is the tool's handle on it. It is
 * outside the terminal's session and never waits for the tool, so whatever happens to the
 * tool, no thread stays stopped. It parses no binary and knows no runtime.
 *
 * Its loop (loop.h) sleeps until the ticker says that a tick is due. It then has the table read the
 * threads' counters, and captures each thread that has moved (capture.h). One that runs is sampled
 * by its clock (task_clock.h) or in a stop (stop.h), whose meaning is a verdict. The events leave
 * through the outbox.
 */
#pragma once

#include "sampler/options.h"
#include "sampler/protocol.h"
#include "util/error.h"

struct sampler;

/**
 * Raise our priority, and set `niceness` and `perf` in @options. Fails if they cannot be met
 * without perf events, and there are none.
 */
struct error *sampler_prepare(struct sampler_options *options);

/** Why the process @pid cannot be sampled with @options, or NULL. */
struct error *sampler_check_access(const struct sampler_options *options, pid_t pid);

/** Fork the sampler. Call this before starting a thread or handling a signal. */
struct error *sampler_new(const struct sampler_options *options, struct sampler **sampler_ret);

/** End the sampler and wait for it. A command that still runs is left running. */
void sampler_free(struct sampler *sampler);

pid_t sampler_pid(const struct sampler *sampler);

/** Queue @request; sampler_receive() sends it. */
void sampler_request(struct sampler *sampler, struct request request);

/** Wait up to @timeout_ns for a batch of events, or a signal. False if the sampler has ended. */
bool sampler_receive(struct sampler *sampler, int64_t timeout_ns);

/** The next event of the batch. Its snapshot lasts until the next sampler_receive(). */
bool sampler_next(struct sampler *sampler, struct event *event_ret);
