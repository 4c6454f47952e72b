/* Threads, processes and locks as the links of a finding. Their names last as long as the pool. */
#pragma once

#include "inspect/inspection.h"

/** @kind is FINDING_THREAD or FINDING_THREAD_END. */
struct finding subject_of_thread(const struct inspection *inspection, enum finding_kind kind,
                                 pid_t tid);

/** With the global variable that holds @lock, if one does. */
struct finding subject_of_lock(const struct inspection *inspection, const struct lock *lock);

/** A link of @kind with the pid and name of a process. The inspected one goes without its name. */
struct finding subject_of_process(const struct inspection *inspection, enum finding_kind kind,
                                  pid_t pid);
