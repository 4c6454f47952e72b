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
    bool semaphores_are_locks;
    int64_t reading_ns;
};

/** Take the first reading. Processes that all take it before confirming share one wait. */
void unchecked_locks_note(struct unchecked_locks *locks, struct inspection *inspection);

/** A doubt that a second reading upholds, in the inspection's @pool, or NULL. */
const struct finding *unchecked_locks_confirm(const struct unchecked_locks *locks,
                                              struct finding_pool *pool,
                                              struct address_space *space);

void unchecked_locks_free(struct unchecked_locks *locks);
