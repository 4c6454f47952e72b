/* The parts of the JSON report that are about waits and deadlocks. */
#pragma once

#include "report/json/parts.h"

/** The `wait` of a thread. */
json_t *wait_json(const struct profile_wait *wait);

json_t *deadlock_json(const struct profile *profile, const struct profile_deadlock *deadlock);

/** Write the field `waits`. */
void write_waits(FILE *out, struct frame_writer *writer);
