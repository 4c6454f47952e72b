/*
 * The text of `perf script` as a profile. perf_syntax.h parses its lines, perf_samples.h groups
 * them, and perf_events.h goes through them a first time to choose an event.
 */
#pragma once

#include "store/input.h"
#include "store/lines.h"

/** Fill the empty @profile with the samples of @event, or for NULL of the main one. */
struct error *perf_read(struct slice text, const char *event, struct profile *profile);
