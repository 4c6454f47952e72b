/* What is done with a thread that has stopped: copy it, let it go, and send the sample. */
#pragma once

#include "sampler/session.h"

/** Whether a read of the memory of @thread might wait for long, and so should be an errand. */
bool stopped_needs_errand(const struct session *session, const struct sampler_thread *thread);

/**
 * Answer @event, which ends the stop @asked. @thread is NULL if no sample of it is wanted. If the
 * copy stalls, the thread is released without one, and @sit_out_errand is called.
 */
void stopped_handle(struct session *session, struct sampler_thread *thread,
                    const struct pending_stop *asked, struct tracer_event *event,
                    void (*sit_out_errand)(struct session *session));
