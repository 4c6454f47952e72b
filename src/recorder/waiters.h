/* The threads of one process, as inspect/ gets to see them. Nothing here stops a thread. */
#pragma once

#include "inspect/scene.h"
#include "proc/rest_clock.h"
#include "recorder/thread.h"
#include "sink/sum.h"

typedef VEC(struct recorder_thread *) thread_list;

/** The pointers are borrowed from the process, and the rest starts zeroed. */
struct waiters {
    struct recording *recording;
    struct process *process;
    const struct sample_process *sampled;
    const thread_list *threads;
    const struct int_map *positions; /* in that, by tid */
    struct program *const *program;

    bool has_unexamined;    /* a thread has a wait that waiters_examine() has yet to look at */
    int64_t deadlocked_tid; /* as for process_reading */
    struct inspection_cache cache;
    struct int_map objects; /* for wait_namer.h: what each descriptor was last certain to be */
    VEC(struct earlier_rest) rests;
    struct int_map rest_positions; /* by tid */
};

void waiters_free(struct waiters *waiters);

/** Thread @tid, or NULL. */
struct recorder_thread *waiters_find(const struct waiters *waiters, pid_t tid);

/** The process, which must have a program. Without @sum it has no entry. */
struct inspection_subject waiters_subject(struct waiters *waiters, const struct sum *sum);

/** @thread as it was last seen, likewise. */
struct inspection_thread waiters_thread(const struct recorder_thread *thread,
                                        const struct sum *sum);

/** Find out which lock each thread waits for that has done so since @before_ns. */
void waiters_examine(struct waiters *waiters, int64_t before_ns);

/** Note how long each thread has rested, before a stop for its registers hides that. */
void waiters_note_rests(struct waiters *waiters, struct rest_clock *clock);

/** Add the process to @scene with all its threads. With @clock, find out how long they have waited.
 */
void waiters_add_all(struct waiters *waiters, struct scene *scene, const struct sum *sum,
                     struct rest_clock *clock);

/** Whether a search for deadlocks could find any that starts here. */
bool waiters_may_be_deadlocked(const struct waiters *waiters);

/** Add the process to @scene with the threads that could be in one, and both to @sum if need be. */
void waiters_add_suspects(struct waiters *waiters, struct scene *scene, struct sum *sum);
