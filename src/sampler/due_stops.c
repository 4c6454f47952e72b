#include "sampler/due_stops.h"

#include <sys/resource.h>

#include "sampler/running.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"

#define SLOW_LOCK_NS (200 * NS_PER_US)

static long own_sleeps(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) ? 0 : usage.ru_nvcsw;
}

/** Any read takes the lock. A slow one may only have lost the core, unless it slept. */
static void try_lock(void *opaque)
{
    struct sampler_thread *thread = opaque;
    struct process process = thread_stack_source(thread).process;
    long sleeps = own_sleeps();
    int64_t start_ns = clock_now_ns();
    char byte;
    process_read(&process, 0, &byte, 1);
    if (clock_now_ns() - start_ns > SLOW_LOCK_NS && own_sleeps() != sleeps)
        thread->owner->has_slow_lock = thread->owner->is_locked = true;
}

/** Before any of the stops, so that none is kept waiting. */
static void try_locks(struct session *session)
{
    VEC_FOREACH (due, &session->due_stops) {
        struct sampler_process *owner = due->thread->owner;
        if (owner->probed_tick == session->ticker.ticks)
            continue;
        owner->probed_tick = session->ticker.ticks;
        owner->is_locked = false;
        if (owner->threads.count > 1)
            stop_read_memory(session, due->thread, try_lock, due->thread);
    }
}

/** Only where the delay harms no one: not on the thread's own core, and not within a burst. */
static void rehearse(struct session *session, struct sampler_thread *thread)
{
    if (thread->stops && thread->stat.cpu != sched_getcpu() && !session->stops.pending.count &&
        session->ticker.tick_ns - thread->slept_ns > NS_PER_S && !thread->owner->has_slow_lock)
        stack_copy_rehearse(session->copier, thread_stack_source(thread), thread->thread_pointer);
}

void due_stops_make(struct session *session)
{
    try_locks(session);
    VEC_FOREACH (due, &session->due_stops) {
        struct sampler_thread *thread = due->thread;
        /* What we saw of it is out of date after a wait for the lock. */
        if (thread->owner->is_locked || thread->has_exited)
            continue;
        rehearse(session, thread);
        if (!session_has_one_hot_thread(session, thread->owner) && !thread_files_read_sched(thread))
            continue;
        if (habits_queues_long(&thread->habits) && thread->stat.cpu != sched_getcpu() &&
            !thread_files_is_on_a_core(thread))
            running_send_runnable(session, thread, false);
        else if (!stop_begin(session, due) && !due->by_trigger)
            running_pass_over(session, thread, due->period_ns);
    }
    session->due_stops.count = 0;
}
