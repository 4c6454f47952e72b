/* Making the stops that running.h has chosen, once all the threads have been read. */
#pragma once

#include "sampler/session.h"

/** Begin each stop of the session's `due_stops` that can still be short, and empty that list. */
void due_stops_make(struct session *session);
