/* Finds threads that wait for each other, or for a thread that has exited. */
#pragma once

#include "inspect/inspection.h"

/** Add to the profile each deadlock among the inspected threads that two more readings confirm. */
void deadlocks_find(struct inspection *inspection);
