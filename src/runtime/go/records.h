/*
 * The Go runtime's records of a thread (m) and of a goroutine (g). Stacks lie side by side in its
 * heap, so only these tell where one ends, and where a goroutine was when its thread left it.
 */
#pragma once

#include "sample/plan.h"
#include "sample/snapshot.h"

/** How the threads of one program are to be read. */
struct go_thread_shape {
    /* The pointer to the present g is in this register, or if that is 0, in a variable. */
    uint8_t g_register;
    int32_t g_slot; /* from the thread pointer */

    uint8_t bytes_below_sp; /* that frames use */
    bool wants_goroutine;   /* for go_records_stack_end() */
};

/** Ask for the stacks of a thread, and for the record of a goroutine that it has left. */
void go_records_plan(struct capture_plan *plan, const struct go_thread_shape *shape);

struct go_position {
    uint64_t sp, pc, link;
};

/** Where the thread of @snapshot left a goroutine for its own stack. False if it did not. */
bool go_records_left_goroutine(const struct snapshot *snapshot, struct go_position *position_ret);

/** Where the stack of the goroutine at @address ends. False unless it is that of the thread. */
bool go_records_stack_end(const struct snapshot *snapshot, uint64_t address, uint64_t *end_ret);
