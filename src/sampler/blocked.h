/* Taking a snapshot of a thread that is not running. */
#pragma once

#include "sampler/session.h"

/** Read @thread without a stop, and send what was found, unless it has run meanwhile. */
void blocked_read(struct session *session, struct sampler_thread *thread);

/** Stop it for its registers if it is still blocked, and in a way that a stop leaves alone. */
bool blocked_fetch_registers(struct session *session, struct sampler_thread *thread);
