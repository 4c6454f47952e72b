/*
 * recorder/ turns the sampler's events into the sample stream, and this drives it in steps:
 *
 *     recorder_new(); recorder_add()...; recorder_start();
 *     while (recorder_step()) ...;
 *     recorder_finish();
 *
 * The tree has the processes, and each of those has its threads and the program that it runs now.
 * The program has the stack builder walk a snapshot, the planner revise the capture plan and the
 * allocation tracker read the counters. The thread's ledger then weighs the sample and sends it on.
 */
#pragma once

#include "recorder/allocations.h"
#include "recorder/readings.h"
#include "sampler/sampler.h"

/** Everything that these point to must outlive the recorder. */
struct recorder_options {
    struct sampler_options sampling; /* with a frequency of 0, it ends once all stacks are in */
    bool subprocesses;
    bool is_lasting; /* it may run for weeks, and so wakes seldom and keeps nothing of the past */
    bool adds_up_waits;        /* by what was waited for */
    bool is_about_waits;       /* so they may cost more, and are followed into other processes */
    int64_t shortest_block_ns; /* no wait for a lock is to be missed that is this long; or 0 */
    struct debug_search debug;
    struct allocation_options allocation;
};

struct recorder;

/** This forks the sampler, so call it before handling any signal. */
struct error *recorder_new(const struct recorder_options *options, struct recorder **recorder_ret);
void recorder_free(struct recorder *recorder);
DEFINE_CLEANUP(struct recorder *, recorder_free)

/** Why the process @pid could not be profiled, or NULL. */
struct error *recorder_check_access(const struct recorder *recorder, pid_t pid);

/** Add the process @pid, or say why not. The error has an errnum if we lack the room. */
struct error *recorder_add(struct recorder *recorder, pid_t pid);

/** Start the command, if there is one, and return once every thread has been seen. */
struct error *recorder_start(struct recorder *recorder);

/** Wait up to @timeout_ns, or for a signal, and take in what was sampled. False when it is over. */
bool recorder_step(struct recorder *recorder, int64_t timeout_ns);

/** From now on, send the stream to @sink too, which is borrowed. */
void recorder_add_sink(struct recorder *recorder, struct sink *sink);

/** What the stacks in the stream refer to. */
struct catalog *recorder_catalog(const struct recorder *recorder);

enum period_detail {
    PERIOD_PLAIN,
    PERIOD_DEADLOCKS,
    PERIOD_DUMP, /* those, and what each thread waits for */
};

/** End a period of the stream now, and hand over its profile. The recorder keeps nothing of it. */
struct profile *recorder_end_period(struct recorder *recorder, enum period_detail detail);

/** The totals so far, which the caller frees. */
struct readings recorder_read(struct recorder *recorder, bool with_threads);

/** Look for deadlocks now, of which the next readings will tell. */
void recorder_search_deadlocks(struct recorder *recorder);

/** A note of how the recording has gone up to now. The caller frees it. */
struct recorder_mark *recorder_mark(const struct recorder *recorder);

/**
 * Give @profile its quality and warnings. It is the merge of the last @count @periods, which began
 * at @start, or with the recording for NULL.
 */
void recorder_assess(struct recorder *recorder, const struct recorder_mark *start,
                     struct profile *const *periods, size_t count, struct profile *profile);

/** How long it has been sampling, and how many samples it has taken. */
int64_t recorder_elapsed_ns(const struct recorder *recorder);
int64_t recorder_sample_count(const struct recorder *recorder);

/** Whether any process has so far had a source that tells which blocks stay live. */
bool recorder_has_followed_blocks(const struct recorder *recorder);

/**
 * End the recording if it still runs, and complete the profile of the last period, which the
 * recorder keeps owning. It has the warnings of all periods. An error tells that sampling broke
 * off; the profile then has what was gathered.
 */
struct error *recorder_finish(struct recorder *recorder, struct profile **profile_ret);

/** The pid of the command while it runs, or 0. */
pid_t recorder_command(const struct recorder *recorder);

/** Wait up to @timeout_ns, or for a signal. The command's status, or -1 while it runs. */
int recorder_wait_command(struct recorder *recorder, int64_t timeout_ns);
