/*
 * Tells when a process has left the program that it ran. The addresses in its stat file usually
 * show that, but not when it calls exec on the same program without ASLR.
 */
#pragma once

#include "proc/process.h"

struct program_mark {
    struct program_id id; /* not known if the process was calling exec, or had exited */
    int memory_fd;        /* stands for the program's memory; -1 where the kernel offers none */
    bool is_forked;       /* it has not called exec yet, so that memory may be its parent's */
};

#define PROGRAM_MARK_NONE ((struct program_mark){.memory_fd = -1})

/** Mark the program that @process runs now. */
struct program_mark program_mark_take(struct process *process);

/** For a mark that lasts, and stays at its address. Short of descriptors, it goes by `id` alone. */
void program_mark_keep(struct program_mark *mark);
void program_mark_close(struct program_mark *mark);

/** Whether @stat, just read from a live thread, which may be the main one, is of that program. */
bool program_mark_matches(const struct program_mark *mark, const struct proc_stat *stat,
                          bool is_main_thread);

/** Whether @process still runs it, or may, if a shortage keeps us from looking. */
bool program_mark_holds(const struct program_mark *mark, struct process *process);
