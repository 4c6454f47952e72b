/* What is copied from a thread in one look: all that a stack walk may use. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

/** No more than this is copied of one stack. */
#define SNAPSHOT_MAX_STACK_BYTES ((size_t)8 << 20)

/** The second is the stack that a signal handler, or the Go runtime, has switched away from. */
#define SNAPSHOT_MAX_RANGES 2

struct stack_range {
    uint64_t start; /* the address of bytes[0] in the target, a red zone below the stack pointer */
    size_t size;
    const unsigned char *bytes; /* borrowed, and not necessarily aligned */
};

struct snapshot {
    int64_t time_ns; /* clock_now_ns() when it was copied; 0 means just now */
    /* A thread that was read without a stop has only its pc, its sp and its call's arguments. */
    struct registers registers;
    struct syscall_state syscall;
    uint64_t thread_pointer; /* 0 if unknown */
    uint64_t code_inode;     /* of the file that was mapped at the pc; 0 if none, or unknown */
    struct stack_range ranges[SNAPSHOT_MAX_RANGES];
    size_t range_count;
    uint64_t goroutine_sp, goroutine_pc; /* where Go left the second stack for the first, or 0 */
};
