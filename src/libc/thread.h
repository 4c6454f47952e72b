/*
 * libc/ holds what we know of glibc's and musl's private structures, and reads them from outside:
 * the block that each thread has (here), thread-local variables (tls.h) and locks (locks.h).
 */
#pragma once

#include "arch/thread_block.h"
#include "proc/process.h"

#define LIBC_MAX_TID (4 << 20)

static inline bool libc_is_tid(uint32_t number)
{
    return number > 0 && number <= LIBC_MAX_TID;
}

/** A thread as its C library knows it. */
struct libc_thread {
    pid_t ns_tid;
    uint64_t thread_pointer; /* 0 if unknown */
    const char *name;        /* the kernel's, or NULL */
};

/** For the functions of arch/thread_block.h, which also says what a handle is. */
struct memory_reader libc_memory(struct process *process);

/** False unless @thread is alive and has a block of glibc's or musl's. */
bool libc_read_block(struct process *process, const struct libc_thread *thread,
                     struct thread_block *block_ret);

/** The thread pointer of @tid, learned without stopping it; 0 unless it is a thread of glibc's. */
uint64_t libc_find_thread_pointer(struct process *process, pid_t tid);

/** The thread pointer of the thread whose pthread_t is @handle, or 0. */
uint64_t libc_thread_pointer_of(struct process *process, uint64_t handle);

/** Its id, as @process sees it; 0 unless it is a live thread of glibc's. */
pid_t libc_tid_of(struct process *process, uint64_t handle);

/** Likewise with either library, given any live thread of the process as an @example. */
pid_t libc_tid_by_example(struct process *process, const struct libc_thread *example,
                          uint64_t handle);

/** Where each thread keeps its value for one key of pthread_setspecific(). */
struct libc_key {
    int32_t values; /* from the thread pointer, to the pointer to an array */
    int32_t offset; /* in that array */
    int32_t handle; /* from the thread pointer to the pthread_t; the same in every thread */
};

/** Find the key under which the thread whose pthread_t is @handle keeps @value. */
bool libc_find_key(struct process *process, uint64_t handle, uint64_t value,
                   struct libc_key *key_ret);

/** False for a thread that its program made without a C library, which aligns its blocks. */
static inline bool libc_may_own_thread(uint64_t thread_pointer)
{
    return thread_pointer % arch_thread_blocks.alignment == 0;
}
