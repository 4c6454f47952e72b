#pragma once

#include "store/input.h"

/** Fill the empty @profile. */
struct error *pprof_read(const uint8_t *bytes, size_t size, struct profile *profile);

/** Whether a file that starts with @bytes holds a recording of ours, in records of a sane size. */
bool pprof_starts_recording(const uint8_t *bytes, size_t size);
