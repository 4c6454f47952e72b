/* Parses a thread's `stack` file, in which the kernel lists the calls that it is blocked in. */
#pragma once

#include <stdbool.h>

#include "proc/kernel_place.h"

/**
 * Take the next frame, from the innermost on, off the text at *@rest. The text is cut up in place,
 * and @place_ret points into it. Each frame is a return address. False at the end.
 */
bool kernel_trace_next(char **rest, struct kernel_place *place_ret);
