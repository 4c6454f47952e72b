/*
 * inspect/ finds out why a process is not getting on. An inspection reads what each thread is
 * blocked in; from that come the deadlocks, the description of each wait, and the locks that could
 * not be checked. This header does them all.
 */
#pragma once

#include "inspect/unchecked.h"

/** Add the findings to the profile of @inspection. @unchecked is left to be confirmed. */
void diagnosis_make(struct inspection *inspection, struct unchecked_locks *unchecked);
