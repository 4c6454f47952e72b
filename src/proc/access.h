/* Whether a process can be profiled, and if not, why. Nothing here disturbs it. */
#pragma once

#include "proc/process.h"

/** The process that the thread @id belongs to, which is @id itself for a main thread. */
struct error *access_resolve(pid_t id, pid_t *pid_ret);

/**
 * NULL if @pid can be profiled. Otherwise the error names the cause and its fix, and its kind is
 * the exit status. @ptrace_is_allowed: whether the system call is open to us at all.
 */
struct error *access_check(pid_t pid, bool ptrace_is_allowed);
