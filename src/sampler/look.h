/* One look at one thread: read it if it is blocked, and stop it only if it runs. */
#pragma once

#include "sampler/session.h"

/** Sample @thread, whose counters were read in this tick, unless it has not moved. */
void look_at(struct session *session, struct watched_thread *thread);

/** Stop @thread for its registers, if it is still blocked and in a way that a stop leaves alone. */
void look_closer(struct session *session, struct watched_thread *thread);
