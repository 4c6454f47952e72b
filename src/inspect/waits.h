/* Says in words what a blocked thread waits for. */
#pragma once

#include "inspect/inspection.h"

/** Fill the `wait` of each inspected thread that is in the profile. */
void waits_describe(struct inspection *inspection);
