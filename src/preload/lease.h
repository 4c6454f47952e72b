/* SPDX-License-Identifier: MIT */
/* A reader holds a lease while it keeps changing a heartbeat. Sites are sampled only then. */
#pragma once

#include "buffers.h"

/** What the readers ask for, taken together. */
struct lease_terms {
    bool is_held;
    bool may_call_kernel;
    bool wants_blocks;
    uint64_t unwanted_serial;      /* no holder of a lease wants the blocks up to this one */
    uint64_t abandoned_serial;     /* nor does a reader that may yet come back */
    struct site_heads first, last; /* how far the slowest and the fastest reader have come */
    bool knows_places;             /* whether any has said so: one of release 0.1 does not */
};

/** If the tool started this process, wait for it to take a lease. */
INTERNAL void lease_await_first(void);

/** False if no reader has been here of late. This needs no clock. */
INTERNAL bool lease_has_readers(void);

INTERNAL struct lease_terms lease_review(int64_t now_ns);

/** The monotonic clock as of the last timer tick, which never takes a system call. */
INTERNAL int64_t lease_clock_ns(void);
