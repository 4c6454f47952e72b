/* What a recording produces: samples, and the threads and processes that they are of. */
#pragma once

#include "profile/profile.h"

/** Never changes. Equal ones are shared, through stack_pool.h. */
struct sample_stack {
    uint64_t hash;
    uint32_t users, depth;
    const struct finding *incomplete_reason; /* NULL when the walk reached the outermost frame */
    bool has_unknown_frames;                 /* of a runtime's language */
    uint32_t locations[];                    /* in the stream's catalog, innermost first */
};

/** No two processes or threads of a stream have the same id, as they may a pid. */
struct sample_process {
    uint64_t id;
    struct profile_process figures; /* over the present period of the stream */
};

struct sample_thread {
    uint64_t id;
    const struct sample_process *process;
    struct profile_thread figures;   /* likewise; without the two indexes */
    struct sample_stack *last_stack; /* or NULL */
};

/** What a sample's wall time was spent waiting for. */
struct sample_wait {
    struct profile_wait wait;
    struct sample_stack *owner_stack; /* or NULL */
};

struct sample {
    int64_t time_ns; /* by clock_now_ns(), or unknown: when the time that it stands for began */
    const struct sample_thread *thread;
    enum thread_state state;
    struct sample_stack *stack;
    int count;                     /* 0 if it only adds weight: an allocation, or a wait going on */
    int64_t weights[WEIGHT_COUNT]; /* PROFILE_UNKNOWN for those that it says nothing of */
    int64_t system_ns;             /* the part of its CPU time in the kernel; likewise */
    const struct sample_wait *wait; /* or NULL */
};

/** A sample that only adds @bytes to one @weight. */
static inline struct sample sample_of_bytes(int64_t time_ns, const struct sample_thread *thread,
                                            struct sample_stack *stack, enum profile_weight weight,
                                            int64_t bytes)
{
    struct sample sample = {
        time_ns, thread, THREAD_RUNNING, stack, 0, PROFILE_UNKNOWN_WEIGHTS, PROFILE_UNKNOWN, NULL};
    sample.weights[weight] = bytes;
    return sample;
}
