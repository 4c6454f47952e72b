/* One reading of why the threads of a process wait, from /proc and memory. It stops nothing. */
#pragma once

#include "inspect/calls.h"
#include "proc/open_files.h"
#include "proc/sockets.h"
#include "profile/profile.h"
#include "runtime/readers.h"

struct inspection_thread {
    pid_t tid;
    uint32_t entry; /* in the profile, or PROFILE_NONE */
    struct syscall_state call;
    struct stopped_place stopped_at;
    int64_t since_ns; /* from when it is known to have been in this wait; 0 if only from now */
    struct libc_thread identity; /* zeroed for a thread that was not sampled */
    const uint32_t *locations;   /* of its last stack, which have names; borrowed */
    size_t depth;
    struct lock lock;
};

/** What is slow to read, and worth keeping from one inspection to the next. Start zeroed. */
struct inspection_cache {
    struct int_map tids; /* of threads, by their id in the process's namespace */
    struct sockets sockets;
};

void inspection_cache_free(struct inspection_cache *cache);

/** Who is inspected. The pointers are borrowed. */
struct inspection_subject {
    struct process *process;
    pid_t ns_pid;
    struct inspection_cache *cache;

    /* A process that was not chosen, but is waited for, has none of these. */
    uint32_t entry; /* in the profile, or PROFILE_NONE */
    struct address_space *space;
    struct readers *readers;
};

/** What the inspections of one moment share. The pointers are borrowed. */
struct inspection_context {
    struct catalog *catalog;
    struct open_files *files;
    bool is_thorough; /* name who is at the other end of a pipe or socket, and all that is polled */
    bool is_for_totals; /* give all waits for one thing the same name, whatever the descriptor */
};

/** Set the first two fields and zero the rest, which is filled as it is needed. */
struct inspection {
    const struct inspection_context *context;
    struct inspection_subject subject;

    VEC(struct inspection_thread) threads;
    struct int_map positions; /* in `threads`, by tid */
    bool has_listed_threads;
    struct int_map strangers; /* pid and tid of the holder of a shared lock, by lock and owner */
    struct string_pool links; /* of descriptors */
    VEC(struct profile_wait) epoll_waits;
    struct int_map epolls;         /* positions in that, by fd */
    const struct finding *unclear; /* a cycle of waits that may end by itself, or NULL */
};

void inspection_free(struct inspection *inspection);

static inline struct process *inspection_process(const struct inspection *inspection)
{
    return inspection->subject.process;
}

static inline struct finding_pool *inspection_pool(const struct inspection *inspection)
{
    return &inspection->context->catalog->findings;
}

/** Add @thread, whose last field this fills in. Returns its position. */
size_t inspection_add(struct inspection *inspection, struct inspection_thread thread);

/** The position of thread @tid, which is read now if it was not added before. */
size_t inspection_find(struct inspection *inspection, pid_t tid);

/** Whether @thread is blocked at this moment in the call that it was seen in. */
bool inspection_is_current(const struct inspection *inspection,
                           const struct inspection_thread *thread);

/** The lock that @thread waits for at this moment. */
struct lock inspection_current_lock(const struct inspection *inspection,
                                    const struct inspection_thread *thread);

/** Sleep until, since @first_reading_ns, a lock that is merely busy will have changed hands. */
void inspection_await_second_reading(int64_t first_reading_ns);
