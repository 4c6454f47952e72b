/* What is known of system calls. Unlike their numbers, it is the same on every architecture. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

/* Results inside the kernel, of a call that is about to restart. */
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR = 513,
    ERESTARTNOHAND = 514,
    ERESTART_RESTARTBLOCK = 516,
};

static inline bool syscall_is_restart(int64_t result)
{
    return result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK;
}

/** What a stop does to a system call. */
enum syscall_trait {
    SYSCALL_WAITS = 1 << 0,       /* it is a way to wait for something */
    SYSCALL_LEAKS_EINTR = 1 << 1, /* a stop can make it fail with EINTR; repeating it is safe */
    SYSCALL_RESUMES = 1 << 2,     /* it carries on after a stop as if there had been none */

    /* What the first argument of one that leaks EINTR is, if that is a descriptor. */
    SYSCALL_ON_EPOLL = 1 << 3,
    SYSCALL_ON_SOCKET = 1 << 4,
    SYSCALL_ON_DESCRIPTOR = 1 << 5,
};

/** The syscall_trait bits of call @number. */
unsigned syscall_traits(int64_t number);

/** Whether @call would resume after a stop as restart_syscall(), which a sandbox may forbid. */
bool syscall_resumes_as_another(const struct syscall_state *call);

/** The name of call @number, or NULL. */
const char *syscall_name(int64_t number);

/** Each architecture's folder names the calls that are older than the common numbering. */
extern const struct syscall_names {
    const char *const *items;
    size_t count;
} arch_syscall_names;
