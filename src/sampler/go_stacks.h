/*
 * The stacks of a thread in a Go program. They lie side by side in its heap, so only the runtime's
 * records tell where one ends, and where the goroutine was when the thread left it for its own.
 */
#pragma once

#include "proc/process.h"

/** The start of runtime.g, which the runtime's assembly code relies on. */
struct goroutine {
    uint64_t stack_start, stack_end;
    uint64_t unused[4];
    uint64_t machine;
    uint64_t saved_sp, saved_pc, self;
};

/** Each is zeroed where it is not known. */
struct go_stacks {
    struct goroutine user;   /* the goroutine that the thread runs, or works for */
    struct goroutine system; /* of a thread that the runtime made without the C library */
    bool has_left_user;      /* so its saved_sp and saved_pc are up to date */
};

/** Read the records of the thread with @thread_pointer, which is at @sp and must not be running. */
struct go_stacks go_stacks_read(struct process *process, uint64_t thread_pointer, uint64_t sp);

/** The end of the stack that holds @sp, or 0 if that is none of @stacks. */
uint64_t go_stacks_end(const struct go_stacks *stacks, uint64_t sp);
