/*
 * A thread that lives for a millisecond or two is gone before it could be given a clock. Where such
 * threads take a real part of a process's CPU time, its threads also get clocks that the kernel
 * hands down to the threads that they start. Those need an event and a ring for each core, and make
 * starting a thread dearer, so other processes go without.
 */
#pragma once

#include "sampler/task_clock.h"

/** Begin if it is worth it, and take in the threads that have begun to run since. */
void inherited_clock_review(struct task_clocks *clocks, struct sampler_process *process);

/** Whether it samples @thread, which then needs no clock of its own yet. */
bool inherited_clock_covers(const struct sampler_thread *thread, int64_t now_ns);

/** Gives the thread @tid of @process, whether or not it still lives, or NULL. */
typedef struct sampler_thread *thread_finder(void *context, struct sampler_process *process,
                                             pid_t tid);

/** Send the firings of the threads that have no clock of their own. */
void inherited_clock_drain(struct task_clocks *clocks, struct sampler_process *process,
                           thread_finder *find, void *context);

void inherited_clock_close(struct task_clocks *clocks, struct sampler_process *process);
