/* Recognises a wait for the GIL, by the futex being inside it. */
#pragma once

#include "runtime/python/threads.h"

/** If the futex of @lock is a part of a GIL, make @lock that GIL and return true. */
bool python_gil_refine(struct python_threads *threads, const struct libc_thread *waiter,
                       struct lock *lock);
