/* Finds threads that wait for each other, or for a thread that has exited. */
#pragma once

#include "inspect/scene.h"

/** Add to @profile each deadlock that inspected threads lead to, and two more readings confirm. */
void deadlocks_find(struct scene *scene, struct profile *profile);
