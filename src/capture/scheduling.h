/* Getting the tracing thread onto a core the moment that a tick is due, and onto the right one. */
#pragma once

#include <sched.h>

/**
 * Let the calling thread preempt others as soon as it wakes, as far as it is permitted to.
 * Otherwise it would run only when a thread on its core has finished its burst of work.
 */
void scheduling_become_prompt(void);

/** Keeps the sampler off the cores of running threads, which lose all the time that it takes. */
struct placement {
    cpu_set_t allowed; /* as we were started */
    cpu_set_t busy;    /* where threads were running in this tick */
};

void placement_init(struct placement *placement);
void placement_note_running(struct placement *placement, int cpu);

/** At the end of a tick: move away if we share a core with a thread and need not. */
void placement_settle(struct placement *placement);
