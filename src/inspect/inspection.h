/* One reading of why the threads of a process wait, from /proc and memory. It stops nothing. */
#pragma once

#include "libc/locks.h"
#include "modules/address_space.h"
#include "proc/sockets.h"
#include "profile/profile.h"

struct inspection_thread {
    pid_t tid;
    uint32_t entry; /* in the profile, or PROFILE_NONE for a thread that was not sampled */
    struct syscall_state call;
    struct lock lock;
    int64_t since_ns; /* from when it is known to have been in this wait; 0 if only from now */
};

/** Set the first three fields and zero the rest, which is filled as it is needed. */
struct inspection {
    struct profile *profile;
    uint32_t process_index;
    struct address_space *space;

    VEC(struct inspection_thread) threads;
    struct int_map positions; /* in `threads`, by tid */
    struct int_map tids;      /* of the live threads, by their id in the process's namespace */
    struct sockets sockets;
    pid_list descendants;
    bool has_descendants;
};

void inspection_free(struct inspection *inspection);

static inline struct process *inspection_process(const struct inspection *inspection)
{
    return address_space_process(inspection->space);
}

static inline struct finding_pool *inspection_pool(const struct inspection *inspection)
{
    return &inspection->profile->catalog->findings;
}

/** The lock of a thread in @call, whose stack has these @depth named @locations of @catalog. */
struct lock inspection_identify_lock(struct process *process, const struct syscall_state *call,
                                     const struct catalog *catalog, const uint32_t *locations,
                                     size_t depth);

/** Add a thread that was seen in @call, and identify its lock. Returns its position. */
size_t inspection_add(struct inspection *inspection, pid_t tid, uint32_t entry,
                      const struct syscall_state *call);

/** The position of thread @tid, which is read now if it was not added before. */
size_t inspection_find(struct inspection *inspection, pid_t tid);

/** The lock that @thread waits for at this moment. */
struct lock inspection_current_lock(const struct inspection *inspection,
                                    const struct inspection_thread *thread);

/** Sleep until, since @first_reading_ns, a lock that is merely busy will have changed hands. */
void inspection_await_second_reading(int64_t first_reading_ns);

enum holder_kind {
    HOLDER_UNKNOWN,
    HOLDER_THREAD,
    HOLDER_BEFORE_FORK, /* a thread of the parent, which lives on at most as our main thread */
    HOLDER_ELSEWHERE,   /* of a shared lock: in another process, if it is alive */
    HOLDER_EXITED,
};

struct holder {
    enum holder_kind kind;
    pid_t tid; /* as we see it, of the only thread that could release the lock; or 0 */
};

struct holder inspection_holder(struct inspection *inspection, const struct lock *lock);

/** Forget which threads are alive, so that the next question lists them again. */
void inspection_forget_threads(struct inspection *inspection);
