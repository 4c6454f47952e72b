/*
 * Shares out one thread's time among its stacks.
 *
 * Wall time goes to the stack that was seen last. CPU time, which the kernel measures, is split
 * over a window of the samples that found the thread on a core. A window, and not each sample's
 * own interval, because the first sample of a burst would be charged for the previous burst's end.
 */
#pragma once

#include "profile/profile.h"
#include "sampler/protocol.h"

struct ledger_sample {
    uint32_t stack; /* PROFILE_NONE for a missed sample, whose share stays unplaced */
    bool on_core;
    int64_t span_ns;
};

struct ledger {
    struct profile *profile;
    uint32_t thread;
    int64_t start_ns;  /* of the recording */
    uint32_t stack;    /* that gets the wall time, or PROFILE_NONE */
    int64_t wall_ns;   /* up to when wall time has been given out */
    int64_t totals_ns; /* when the totals were last brought up to date */
    int64_t settled_run_ns;
    VEC(struct ledger_sample) window;
};

/** Begin the account of @thread, whose wall time counts from @since_ns. */
struct ledger ledger_open(struct profile *profile, uint32_t thread, int64_t start_ns,
                          int64_t since_ns);

/** Enter @look, which was made at @time_ns. @stack is PROFILE_NONE if it has no snapshot. */
void ledger_enter(struct ledger *ledger, const struct thread_event *look, uint32_t stack,
                  int64_t time_ns);

/** Bring the weights up to @time_ns. CPU time waits for a sample that it can go to. */
void ledger_settle(struct ledger *ledger, int64_t time_ns);

/** Settle for good: CPU time that is left over is unplaced. */
void ledger_close(struct ledger *ledger, int64_t time_ns);
