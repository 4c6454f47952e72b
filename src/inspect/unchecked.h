/* Finds out whether a deadlock could hide in locks whose owners we cannot read. */
#pragma once

#include "inspect/scene.h"

/** Fill `locks_checked` and `locks_unchecked` of each chosen process. Call after deadlocks_find().
 */
void unchecked_locks_find(struct scene *scene, struct profile *profile);
