/* Has inspect/ look at all the processes of a recording together. */
#pragma once

#include "recorder/tree.h"

/** Call before a single pass: see waiters_note_rests(). */
void examiner_note_rests(const struct tree *tree);

/** Add the deadlocks to the profile of @sum, and note them for the processes' readings. */
void examiner_search_deadlocks(const struct tree *tree, struct sum *sum);

/** At the end of a period, add those and what each thread waits for. Stacks should have names. */
void examiner_diagnose(const struct tree *tree, const struct sum *sum, bool is_thorough);
