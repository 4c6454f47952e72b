#include "report/gil.h"

#include "report/labels.h"
#include "util/text.h"

#define LASTING_NS (100 * NS_PER_MS)

static int64_t count_waiters(const struct profile *profile, const struct profile_thread *holder)
{
    int64_t count = 0;
    VEC_FOREACH (thread, &profile->threads)
        count += thread->wait.owner_tid == holder->tid && thread->wait.cause == WAIT_HELD_UP;
    return count;
}

/* Handing the lock over takes a moment in futex, which must not count. */
const struct profile_thread *gil_find_blocked_holder(const struct profile *profile)
{
    if (profile->deadlocks.count)
        return NULL;
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->holds_gil > 0 && thread->wait.call && thread->wait.waited_ns >= LASTING_NS)
            return thread;
    }
    return NULL;
}

char *gil_sentence(const struct profile *profile, const struct profile_thread *holder)
{
    AUTO_FREE char *title = thread_title(holder);
    int64_t waiters = count_waiters(profile, holder);
    AUTO_FREE char *rest = waiters ? mem_printf("; %s thread%s for it", text_count(waiters).text,
                                                waiters == 1 ? " waits" : "s wait")
                                   : NULL;
    return mem_printf(
        "%s holds the GIL while it is blocked in %s, so no other thread can run Python%s", title,
        holder->wait.call, rest ?: "");
}
