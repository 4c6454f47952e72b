/* The sampler's event loop: ticks, stops and the tool's requests. */
#pragma once

#include "sampler/session.h"

typedef VEC(struct request) request_list;

/** Collect the requests that come before REQUEST_START. False if the tool went away first. */
bool loop_await_start(struct session *session, request_list *requests);

/** Carry out @request. With @is_early it came before the start, so its process is not new. */
void loop_serve(struct session *session, const struct request *request, bool is_early);

/** The tracing thread, whose argument is the session. Returns at the end, or to be replaced. */
void *loop_sample(void *opaque);

/** Send the last totals and EVENT_END, with @errnum as its code. */
void loop_end(struct session *session, int errnum);

/** After sampling: deliver what is queued and the command's status, until the tool goes away. */
void loop_linger(struct session *session);
