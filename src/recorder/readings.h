/* Running totals of a recording's processes and threads at one moment, for rates and limits. */
#pragma once

#include "profile/profile.h"

/** Ids are those of the sample stream. What is not known is PROFILE_UNKNOWN. */
struct process_reading {
    uint64_t id;
    int64_t pid;
    int64_t time_ns; /* by clock_now_ns(), when the next two were read */
    int64_t cpu_ns;  /* since it was first seen */
    int64_t rss_bytes;
    bool has_exited;        /* only a chosen process is listed after that */
    int64_t deadlocked_tid; /* a thread of a deadlock that the last search found, or 0 */
    const struct finding *alloc_unavailable; /* why it has no counters, or NULL */
    const char *hidden_locks;                /* a runtime whose locks cannot be read, or NULL */
};

struct thread_reading {
    uint64_t id;
    int64_t pid, tid;
    int64_t cpu_ns, alloc_bytes; /* since it was first seen */
    int64_t blocked_ns;          /* the longest such wait that went on since the last reading */
};

struct readings {
    int64_t time_ns; /* by clock_now_ns(), up to when the threads' totals reach */
    VEC(struct process_reading) processes;
    VEC(struct thread_reading) threads; /* those that --thread keeps, with any that just exited */
};

static inline void readings_free(struct readings *readings)
{
    VEC_FREE(&readings->processes);
    VEC_FREE(&readings->threads);
}
