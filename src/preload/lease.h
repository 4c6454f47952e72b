/* SPDX-License-Identifier: MIT */
/* A reader holds the lease while it keeps changing a heartbeat. Sites are sampled only then. */
#pragma once

#include "macros.h"
#include "ring.h"

/** If the tool started this process, wait for it to take the lease, and return true. */
INTERNAL bool lease_await_first(void);

/** Whether a reader holds the lease at @now_ns. */
INTERNAL bool lease_is_held(int64_t now_ns);

/** The monotonic clock. */
INTERNAL int64_t lease_clock_ns(void);

INTERNAL extern struct site_ring site_ring;
