/* A deadlock as a finding. */
#pragma once

#include "inspect/wait_graph.h"

/** For a @cycle in which each waits for the next, and the last for the first. */
const struct finding *deadlock_links_of_cycle(const waiter_list *cycle);

/** For the @waiters of one lock, whose owner has exited. */
const struct finding *deadlock_links_of_abandoned(const waiter_list *waiters);
