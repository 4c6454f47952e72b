/* Turns the readings of one thread's counters into its figures in the profile. */
#pragma once

#include "alloc/source.h"
#include "profile/profile.h"

struct allocation_account {
    uint32_t thread;
    struct profile_alloc carried; /* the thread's figures from before it called exec */
    bool has_baseline;
    struct alloc_counters last; /* the highest readings so far */
    int64_t last_ns;            /* when they were made, from the start of the profile */
};

/** Begin an account whose first reading is only a baseline. */
struct allocation_account allocation_account_open(const struct profile *profile, uint32_t thread);

/** Go on with other counters. With @from_zero they began at @time_ns, and all of them counts. */
void allocation_account_restart(struct allocation_account *account, bool from_zero,
                                int64_t time_ns);

/** Take back all that was entered, because what follows counts something else. */
void allocation_account_void(struct allocation_account *account, struct profile *profile);

/** Enter a reading, unless it is impossible. No figure ever shrinks. */
bool allocation_account_enter(struct allocation_account *account, struct profile *profile,
                              const struct alloc_counters *counters, int64_t time_ns);
