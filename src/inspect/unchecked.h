/* Finds out whether a deadlock could hide in locks whose owners we cannot read. */
#pragma once

#include "inspect/inspection.h"

/** A place where one could. */
struct doubt {
    char *sentence;
    pid_t tid; /* the thread that waits there, or 0 if the doubt is about the whole process */
    int64_t runs;
};

/** A zeroed one is empty. */
struct unchecked_locks {
    VEC(struct doubt) doubts;
    int64_t look_ns;
};

/** Take the first look. Do so at all processes before confirming any, and they share one wait. */
void unchecked_locks_note(struct unchecked_locks *locks, struct inspection *inspection);

/** The sentence of a doubt that a second look upholds, or NULL. It lives as long as @locks. */
const char *unchecked_locks_confirm(const struct unchecked_locks *locks,
                                    const struct process *process);

void unchecked_locks_free(struct unchecked_locks *locks);
