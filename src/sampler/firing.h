/* Parses the records that a clock of perf_event.h writes. */
#pragma once

#include <sys/types.h>

#include "sample/snapshot.h"

enum record_kind {
    RECORD_OTHER,
    RECORD_FIRING,
    RECORD_EXEC, /* the firings after it are of another program */
    RECORD_LOST, /* the ring was full */
};

/** One moment of a thread's CPU time. */
struct firing {
    pid_t pid, tid;
    bool in_kernel;
    struct snapshot snapshot; /* of its own code, in either case. Borrows from the record */
    int64_t lost;             /* of RECORD_LOST alone: how many records */
};

/** A firing without the registers and stack of a 64-bit program counts as RECORD_OTHER. */
enum record_kind firing_parse(const void *record, size_t size, bool with_kernel_chain,
                              struct firing *firing_ret);
