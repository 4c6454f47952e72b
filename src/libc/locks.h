/*
 * Recognises glibc's locks behind a futex call, and reads who holds them. Each kind has a file of
 * its own: see futex_wait.h. Names are used where there are any, and a lock's contents otherwise.
 */
#pragma once

#include "arch/registers.h"
#include "libc/lock.h"
#include "proc/process.h"

/** Whether @call waits on a futex. */
bool lock_is_awaited(const struct syscall_state *call);

/** Whether @path, which may be NULL, is that of a shared library in which glibc has its locks. */
bool lock_is_glibc_file(const char *path);

/** What a thread in @call waits for. */
struct lock lock_identify(struct process *process, const struct syscall_state *call,
                          struct lock_callers callers);
