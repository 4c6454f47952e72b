/* Turns the readings of one thread's counters into its figures. */
#pragma once

#include "alloc/source.h"
#include "sample/stream.h"

struct allocation_account {
    const struct stream *stream;
    struct sample_thread *thread;
    struct profile_alloc carried; /* the thread's figures from before it called exec */
    int64_t carried_period_ns;    /* the start of the period that those are of */
    bool has_baseline;
    struct alloc_counters last; /* the highest readings so far */
    int64_t last_ns;            /* when they were made */
};

/** Begin an account whose first reading is only a baseline. Borrows both pointers. */
struct allocation_account allocation_account_open(const struct stream *stream,
                                                  struct sample_thread *thread);

/** Go on with other counters. With @from_zero they began at @time_ns, and all of them counts. */
void allocation_account_restart(struct allocation_account *account, bool from_zero,
                                int64_t time_ns);

/** Take back all that was entered in this period, because what follows counts something else. */
void allocation_account_void(struct allocation_account *account);

/** Enter a reading, unless it is impossible. No figure ever shrinks. */
bool allocation_account_enter(struct allocation_account *account,
                              const struct alloc_counters *counters, int64_t time_ns);

/** Let those of @figures that are of a period count from zero again. */
void allocation_figures_begin_period(struct profile_alloc *figures);
