/*
 * libc/ holds what we know of glibc's and musl's private structures, and reads them from outside:
 * the block that each thread has (here), thread-local variables (tls.h) and locks (locks.h).
 */
#pragma once

#include "proc/process.h"

/** A thread as its C library knows it. */
struct libc_thread {
    pid_t ns_tid;
    uint64_t thread_pointer; /* 0 if unknown */
};

/** The thread pointer of @tid, learned without stopping it; 0 unless it is a thread of glibc's. */
uint64_t libc_find_thread_pointer(struct process *process, pid_t tid);

/** False for a thread that its program made without a C library, which aligns its blocks. */
static inline bool libc_may_own_thread(uint64_t thread_pointer)
{
    return thread_pointer % 64 == 0;
}
