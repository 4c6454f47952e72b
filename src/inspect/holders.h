/* Finds the thread whose id a lock has recorded as its owner. */
#pragma once

#include "inspect/inspection.h"

enum holder_kind {
    HOLDER_UNKNOWN,
    HOLDER_THREAD,
    HOLDER_BEFORE_FORK, /* a thread of the parent, which lives on at most as our main thread */
    HOLDER_ELSEWHERE,   /* of a shared lock: in another process, if it is alive */
    HOLDER_EXITED,
};

struct holder {
    enum holder_kind kind;
    pid_t tid, pid; /* as we see them, of the only thread that could release the lock; or 0 */
};

struct holder holder_of(struct inspection *inspection, const struct lock *lock);
