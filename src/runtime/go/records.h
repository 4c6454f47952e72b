/*
 * The Go runtime's records of a thread (m) and of a goroutine (g). Stacks lie side by side in its
 * heap, so only these tell where one ends, and where a goroutine was when its thread left it.
 */
#pragma once

#include "sample/plan.h"
#include "sample/snapshot.h"

/** Ask for the stacks of a thread, and for the record of a goroutine that it has left. */
void go_records_plan(struct capture_plan *plan);

/** Where the thread of @snapshot left a goroutine for its own stack. False if it did not. */
bool go_records_left_goroutine(const struct snapshot *snapshot, uint64_t *sp_ret, uint64_t *pc_ret);
