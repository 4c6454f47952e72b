/* Notices copies of a process, however they were forked and wherever they have been reparented. */
#pragma once

#include "proc/process.h"

struct fork_watch {
    const struct process *process;
    struct program_id program;
    pid_t checked, seen; /* the last pid that had been given out, two looks ago and one */
    pid_t found;         /* the latest copy */
};

/** Watch for copies that are made from now on. There is nothing to free. */
struct fork_watch fork_watch_start(const struct process *process, struct program_id program);

/** Whether there may be a copy that no earlier call has told of. */
bool fork_watch_look(struct fork_watch *watch);
