/*
 * Shares out one thread's time among its samples, and sends each on once its weights are known.
 *
 * A sample gets the wall time from halfway back to the tick before it, to halfway on to the tick
 * that finds the thread elsewhere. Ticks are jittered, so the time up to the next one would favour
 * the samples that fall early in their slots.
 *
 * CPU time, which the kernel measures, is split over a batch of the samples that found the thread
 * on a core. A batch, and not each sample's own interval, because the first sample of a burst would
 * be charged for the previous burst's end.
 *
 * A clock's samples do not fall on ticks. The wall time of a thread that is just known to be
 * runnable is therefore pooled, and split over the batch as the CPU time is.
 */
#pragma once

#include "recorder/batch.h"
#include "sample/stream.h"

struct ledger {
    struct stream *stream;
    struct sample_thread *thread;
    struct batch_entry current; /* which gets the wall time, if it has a stack */
    struct sample_wait wait;    /* of that one */
    bool has_wait, is_wait_named;
    batch_entries batch; /* earlier ones that wait for their CPU time */
    int64_t wall_ns;     /* up to when wall time has been given out or pooled */
    int64_t pooled_wall_ns;
    struct sample_stack *work_stack; /* of the latest sample of its work, or NULL */

    struct thread_totals totals, at_period_start;
    int64_t totals_ns;     /* when the first were read */
    int64_t shared_run_ns; /* how much of their run time has been given out */
};

/** Begin the account of @thread, whose wall time counts from @since_ns. Borrows both pointers. */
struct ledger ledger_open(struct stream *stream, struct sample_thread *thread, int64_t since_ns);

/** Drops the samples that have not been sent. */
void ledger_free(struct ledger *ledger);

/** Enter @update, of @time_ns. @stack is that of its snapshot or NULL, and is taken over. */
void ledger_enter(struct ledger *ledger, const struct thread_event *update,
                  struct sample_stack *stack, int64_t time_ns);

/** The current sample is of a wait, of which @outline is known. Does nothing if that was said. */
void ledger_begin_wait(struct ledger *ledger, struct profile_wait outline);

/** That wait is @wait: from its start, or from @time_ns if it has been something else. */
void ledger_name_wait(struct ledger *ledger, const struct sample_wait *wait, int64_t time_ns);

/** Send all samples, weighed up to @time_ns. CPU time waits for one that it can go to. */
void ledger_flush(struct ledger *ledger, int64_t time_ns);

/** Flush for good: CPU time that is left over is unplaced. */
void ledger_close(struct ledger *ledger, int64_t time_ns);

/** After a flush, let the thread's figures count from zero again. */
void ledger_begin_period(struct ledger *ledger);
