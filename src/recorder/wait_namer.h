/*
 * Finds out what blocked threads wait for while they are sampled, and tells their ledgers, which
 * give each wait its time.
 *
 * A thread is looked at a moment after its sample, so what is read counts only if the thread is
 * still in that call afterwards. A lock's holder, and where that is, is read again as long as the
 * wait lasts. Waits for which the budget leaves no time keep just the name of their call.
 */
#pragma once

#include "recorder/tree.h"

/** Set the first two fields; the rest start zeroed. */
struct wait_namer {
    const struct tree *tree;
    bool is_thorough; /* the waits are what was asked for, so it may cost more */

    int64_t spent_ns;
    size_t turn; /* so that all threads share a budget that is too small */
};

/** Call after each batch of events, @elapsed_ns into the recording. */
void wait_namer_step(struct wait_namer *namer, int64_t elapsed_ns);
