/* Taking a snapshot of one thread: read it if it is blocked (blocked.h), or else see running.h. */
#pragma once

#include "sampler/session.h"

/** Capture @thread, whose counters were read in this tick, unless its last snapshot holds. */
void capture_thread(struct session *session, struct sampler_thread *thread);

/** Take on the plan of a REQUEST_PLAN. The snapshots that it makes stale go at the next tick. */
void capture_adopt_plan(struct session *session, const struct request *request);
