/* Threads and locks as the links of a finding. The names in them last as long as @pool. */
#pragma once

#include "libc/locks.h"
#include "modules/address_space.h"
#include "profile/finding.h"

/** @kind is FINDING_THREAD or FINDING_THREAD_END. */
struct finding subject_of_thread(struct finding_pool *pool, enum finding_kind kind,
                                 const struct process *process, pid_t tid);

/** With the global variable that holds @lock, if one does. */
struct finding subject_of_lock(struct finding_pool *pool, struct address_space *space,
                               const struct lock *lock);
