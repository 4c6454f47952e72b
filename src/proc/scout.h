/*
 * Asks a question of many processes, in a child that can be left behind. Reading a command line
 * waits for as long as its process's mmap_lock is held, which is why ps hangs beside a process that
 * is stuck on a dead mount. A search for a name must get past such a one.
 */
#pragma once

#include "proc/process.h"

/** Runs in the child, so it can change nothing of the caller's. */
typedef bool scout_question(pid_t pid, const void *context);

/**
 * Fill @answers, which has room for one for each of @pids. Those for which the question blocked get
 * false, and are appended to @stuck.
 */
struct error *scout_ask(const pid_list *pids, scout_question *question, const void *context,
                        bool *answers, pid_list *stuck);
