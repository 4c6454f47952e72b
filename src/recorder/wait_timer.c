#include "recorder/wait_timer.h"

#include "inspect/calls.h"
#include "util/macros.h"

int64_t wait_timer_blocked_ns(const struct wait_timer *timer, int64_t time_ns)
{
    return timer->is_blocked ? MAX(time_ns - timer->since_ns, 0) : 0;
}

int64_t wait_timer_enter(struct wait_timer *timer, const struct thread_event *update,
                         int64_t time_ns)
{
    bool waits = update->state == 'S' || update->state == 'D';
    if (sample_kind_is_clocked(update->kind) ||
        (waits && timer->since_ns && update->totals.runs == timer->runs))
        return 0;
    int64_t blocked_ns = wait_timer_blocked_ns(timer, update->moved_after_ns ?: time_ns);
    *timer = (struct wait_timer){
        .since_ns = waits ? time_ns : 0,
        .runs = update->totals.runs,
        .is_examined = update->state != 'S',
        .is_blocked = update->state == 'D',
        .was_interrupted = timer->since_ns && update->kind == SAMPLE_NONE,
        .lock = timer->lock,
    };
    return blocked_ns;
}

bool wait_timer_needs_lock(struct wait_timer *timer, const struct syscall_state *call)
{
    if (!timer->since_ns || timer->is_examined)
        return false;
    if (lock_is_awaited(call))
        return true;
    timer->is_examined = true;
    timer->is_blocked = call_kind_of(call) == CALL_FILE_LOCK;
    timer->lock = LOCK_NONE;
    return false;
}

/* Readers leave no mark of who they are, but nobody waits for a read-write lock that is free. */
void wait_timer_set_lock(struct wait_timer *timer, const struct lock *lock)
{
    timer->lock = lock->kind;
    timer->is_blocked = lock_is_held(lock) && (lock->kind != LOCK_MUTEX || lock->owner);
    /* A mutex has no owner while it changes hands. */
    timer->is_examined = timer->is_blocked || lock->kind != LOCK_MUTEX;
}
