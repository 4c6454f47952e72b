/* What the threads of one process wait for while it is sampled. Nothing here stops a thread. */
#pragma once

#include "recorder/thread.h"
#include "sink/sum.h"

typedef VEC(struct recorder_thread *) thread_list;

/**
 * Find out which lock each of @threads waits for that has done so since @before_ns. Returns whether
 * any is left for later.
 */
bool waiters_examine(const thread_list *threads, struct process *process, int64_t before_ns);

/** Add the deadlocks among @threads to the profile of @sum, with any of them that it lacks. */
void waiters_find_deadlocks(const thread_list *threads, struct address_space *space,
                            struct sum *sum);
