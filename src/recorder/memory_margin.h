/* Tells when a recording has to end, so that the memory that is left will do to write it out. */
#pragma once

#include "proc/cgroup.h"
#include "profile/profile.h"
#include "sample/snapshot.h"

struct memory_margin {
    struct cgroup group; /* ours: the levels that have a limit */
    int64_t checked_ns;
    size_t measured_stacks, deepest;
    size_t measured_names, name_bytes;
};

/** Fails if there is too little memory to begin with. */
struct error *memory_margin_require_room(void);

/** Set some aside for the end. */
struct memory_margin memory_margin_open(void);

/** Set aside what writing @profile will take. An error once that cannot be had. */
struct error *memory_margin_check(struct memory_margin *margin, const struct profile *profile);

/** One deep stack can outgrow the reserve: provide for @snapshot now, or note a shortage. */
void memory_margin_expect(struct memory_margin *margin, const struct profile *profile,
                          const struct snapshot *snapshot);

/** Make what was set aside available. May be called again. */
void memory_margin_close(struct memory_margin *margin);
