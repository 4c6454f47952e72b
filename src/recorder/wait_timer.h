/*
 * Times one thread's waits for locks that have a holder, and in disk sleep. A wait lasts as long as
 * the thread is not put on a core, so two short waits never pass for a long one.
 */
#pragma once

#include "libc/locks.h"
#include "sampler/protocol.h"

/** A zeroed one is of a thread that is not waiting. */
struct wait_timer {
    int64_t since_ns; /* when the present wait was first seen; 0 without one */
    int64_t runs;     /* the thread's count of them during it */
    bool is_examined, is_blocked;
    bool was_interrupted; /* it was waiting just before too, as when signals keep waking it */
    enum lock_kind lock;  /* of the last wait that was examined */
};

/** Take in @update, of @time_ns. Returns the length of the blocked wait that this ends, or 0. */
int64_t wait_timer_enter(struct wait_timer *timer, const struct thread_event *update,
                         int64_t time_ns);

/** Whether the thread, last seen in @call, has a wait of which only its lock can tell the kind. */
bool wait_timer_needs_lock(struct wait_timer *timer, const struct syscall_state *call);

/** The present wait is for @lock. */
void wait_timer_set_lock(struct wait_timer *timer, const struct lock *lock);

/** How long it has been blocked at @time_ns, or 0. */
int64_t wait_timer_blocked_ns(const struct wait_timer *timer, int64_t time_ns);
