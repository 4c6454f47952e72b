/*
 * inspect/ finds out why a process is not getting on. An inspection reads what each of its threads
 * is blocked in, and a scene holds those of several processes. From that come the description of
 * each wait, with its holder or the parties at the other end; the graph of who waits for whom, with
 * its deadlocks; and the locks that could not be checked. This header does them all.
 */
#pragma once

#include "inspect/scene.h"

/** Add the findings about @scene, whose threads were seen at @seen_ns, to their @profile. */
void diagnosis_make(struct scene *scene, struct profile *profile, int64_t seen_ns);
