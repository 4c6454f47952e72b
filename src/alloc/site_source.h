/*
 * A site source samples stacks inside a process's allocator, and follows the sampled blocks to
 * their free. Whether a block is live is state that the source keeps and we read, never an event:
 * a free that got lost on its way would look like a leak.
 */
#pragma once

#include "alloc/source.h"
#include "profile/finding.h"
#include "util/vec.h"

/** One allocation, with the state in which the allocator's caller resumes. */
struct site_sample {
    uint64_t weight_bytes; /* how many allocated bytes it stands for; above 0 */
    uint64_t block_id;     /* no other sample of the reader has it; 0 if it is not followed */
    pid_t ns_tid;
    uint64_t return_address, stack_pointer, frame_pointer;
    unsigned char *stack; /* owned: stack_bytes from stack_pointer on */
    size_t stack_bytes;
};

typedef VEC(struct site_sample) site_sample_list;
typedef VEC(uint64_t) block_id_list;

/** What a reader has to say of its work so far. It is passed in zeroed. */
struct site_status {
    bool follows_blocks;
    bool is_spent;            /* it has used up its budget and let go of the process, for good */
    int64_t lost_samples;     /* taken, but never collected */
    int64_t unfollowed_bytes; /* the weight of collected samples for whose blocks it had no room */
    int64_t lapsed_ns;        /* in which nothing was sampled or followed */
    int64_t probed_calls, cost_ns; /* what its probes took from the process */

    /* Memory of the process that is resident only because it is being sampled. */
    int64_t footprint_bytes;
};

/** All that is passed to open() is borrowed for as long as the reader lasts. */
struct site_options {
    bool probe;          /* --probe */
    bool is_preloaded;   /* we started the command with the library */
    bool wants_bytes;    /* -m alloc or -m leak */
    bool wants_live;     /* -m leak; a source for which that is free follows blocks anyway */
    double max_overhead; /* for probes, as a fraction of the duration */
    int64_t duration_ns; /* or 0 for none */

    int64_t earlier_cost_ns; /* what probes took from the programs that the process ran before */
};

struct site_source {
    const char *name; /* in reports */

    /**
     * Is called whenever the modules have changed, until it gives a reader. Leaves *@reader_ret
     * alone if there is nothing to read yet. An error tells that there never will be.
     */
    struct error *(*open)(const struct alloc_target *target, const struct site_options *options,
                          void **reader_ret);

    /** Append the samples that are new. A step, about every 10 ms, begins with this. */
    void (*collect)(void *reader, int64_t now_ns, site_sample_list *samples);

    /**
     * Is called next. Append the ids of all followed blocks that have not been freed, in any order,
     * and return true: a collected sample that is not among them has been freed. It returns false
     * if it cannot tell now, or to save the cost, which it must not do when @is_last. A process
     * that dies is reported as of the last list.
     */
    bool (*list_live)(void *reader, int64_t now_ns, bool is_last, block_id_list *ids);

    /** Ends each step but the last. False while it is not sampling. */
    bool (*keep_going)(void *reader, int64_t now_ns);

    /** Cheap enough to call at each step. */
    void (*status)(void *reader, struct site_status *status_ret);

    /** Let go of the process, and free the reader. */
    void (*close)(void *reader);
};

extern const struct site_source site_source_preload;
