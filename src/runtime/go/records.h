/*
 * The Go runtime's records of a thread (m) and of a goroutine (g). Stacks lie side by side in its
 * heap, so only these tell where one ends, and where a goroutine was when its thread left it.
 */
#pragma once

#include "sample/plan.h"
#include "sample/snapshot.h"

#if defined(__x86_64__)
#define GO_USUAL_G_SLOT (-8) /* in a program with no other thread-local data */
#endif

/**
 * Ask for the stacks of a thread, and for the record of a goroutine that it has left. The pointer
 * to its present g is @g_slot bytes from its thread pointer.
 */
void go_records_plan(struct capture_plan *plan, int32_t g_slot);

/** Where the thread of @snapshot left a goroutine for its own stack. False if it did not. */
bool go_records_left_goroutine(const struct snapshot *snapshot, uint64_t *sp_ret, uint64_t *pc_ret);
