/* Whether a process can be profiled, and if not, why. Nothing here disturbs it. */
#pragma once

#include "proc/process.h"

/** The process that the thread @id belongs to, which is @id itself for a main thread. */
struct error *access_resolve(pid_t id, pid_t *pid_ret);

/** Whether ptrace() is open to us at all. */
enum tracing {
    TRACING_ALLOWED,
    TRACING_FORBIDDEN,
    TRACING_NOT_NEEDED, /* so another tracer is no obstacle either */
};

/**
 * NULL if @pid can be profiled. Otherwise the error names the cause and its fix, and its kind is
 * the exit status.
 */
struct error *access_check(pid_t pid, enum tracing tracing);
