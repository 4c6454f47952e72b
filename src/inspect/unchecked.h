/* Finds out whether a deadlock could hide in locks whose owners we cannot read. */
#pragma once

#include "inspect/inspection.h"

/** A sentence that says where one could, which the caller frees; or NULL if nowhere. */
char *unchecked_locks_find(struct inspection *inspection);
