/*
 * Recognises a wait for a threading.Lock or RLock. The thread is blocked on a semaphore, as it is
 * in a queue's get() and in much else, so a wait counts only once the lock's object has been found:
 *
 * - A lock that holds a PyMutex (Lock from 3.13, RLock from 3.14) has the thread wait on a
 * semaphore in its own stack, just after the address of that mutex.
 * - An older one points to the semaphore. The C function that is acquiring it has it on the stack.
 *
 * `threading` builds its conditions, events and joins of Locks too. Those show by the caller.
 */
#pragma once

#include "runtime/python/threads.h"
#include "util/hash.h"

/** Set the first field; the rest start zeroed. */
struct python_locks {
    struct python_threads *threads;
    struct int_map objects; /* by semaphore: the object that was last found to point to it */
};

void python_locks_free(struct python_locks *locks);

/** As `refine_lock` of `struct frame_reader`. */
void python_locks_refine(struct python_locks *locks, const struct lock_waiter *waiter,
                         struct lock *lock);
