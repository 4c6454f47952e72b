/* Finds out whether a deadlock could hide in locks whose owners we cannot read. */
#pragma once

#include "inspect/inspection.h"

/** A thread that waits for a lock whose holder is unknown. */
struct doubt {
    pid_t tid;
    struct lock lock;
    int64_t runs;
};

/** A zeroed one is empty. */
struct unchecked_locks {
    const struct finding *hidden; /* a runtime's locks, which cast doubt on the whole process */
    VEC(struct doubt) doubts;
    int64_t look_ns;
};

/** Take the first look. Do so at all processes before confirming any, and they share one wait. */
void unchecked_locks_note(struct unchecked_locks *locks, struct inspection *inspection);

/** A doubt that a second look upholds, in the inspection's @pool, or NULL. */
const struct finding *unchecked_locks_confirm(const struct unchecked_locks *locks,
                                              struct finding_pool *pool,
                                              struct address_space *space);

void unchecked_locks_free(struct unchecked_locks *locks);
