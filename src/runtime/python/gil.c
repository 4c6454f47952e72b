#include "runtime/python/gil.h"

#include <pthread.h>

#define MAX_INTERPRETERS 64

/* From its holder on: a flag, a count, and twice a condition variable with its mutex. */
#define GIL_IS_LOCKED 8
#define GIL_BYTES (24 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)))

static bool holds_futex(const struct python_layout *layout, uint64_t gil, uint64_t futex)
{
    return gil && futex - gil - python_gil_holder_offset(layout) < GIL_BYTES;
}

/** From 3.12 each interpreter may have its own. */
static uint64_t find_gil(struct python_heap heap, uint64_t futex)
{
    const struct python_layout *layout = heap.layout;
    if (layout->minor < 12) {
        uint64_t gil = layout->runtime + layout->gil;
        return holds_futex(layout, gil, futex) ? gil : 0;
    }
    uint64_t interpreter = remote_word(heap.remote, layout->runtime + layout->interpreters);
    for (int i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        uint64_t gil = remote_word(heap.remote, interpreter + layout->gil);
        if (holds_futex(layout, gil, futex))
            return gil;
        interpreter = remote_word(heap.remote, interpreter + layout->next_interpreter);
    }
    return 0;
}

bool python_gil_refine(struct python_threads *threads, const struct libc_thread *waiter,
                       struct lock *lock)
{
    struct python_heap heap = threads->heap;
    uint64_t gil = find_gil(heap, lock->address);
    if (!gil)
        return false;
    uint64_t holder_at = gil + python_gil_holder_offset(heap.layout), ident = 0;
    if (remote_int32(heap.remote, holder_at + GIL_IS_LOCKED) == 1)
        ident =
            remote_word(heap.remote, remote_word(heap.remote, holder_at) + heap.layout->thread_id);
    pid_t owner = libc_tid_by_example(heap.remote->process, waiter, ident);
    /* Its timed waits only serve to ask the holder to let go, so they are no timeout. */
    *lock =
        (struct lock){LOCK_RUNTIME, gil, owner == waiter->ns_tid ? 0 : owner, .noun = "the GIL"};
    return true;
}
