/* Reading a thread's counters from /proc, and adding them to its totals. */
#pragma once

#include <sys/stat.h>

#include "sampler/threads.h"

/** Update the thread's `sched`. False, with `has_exited` set, if it is gone; without, in a
 * shortage. */
bool thread_files_read_sched(struct sampler_thread *thread);

/** Update its `stat` likewise. Also false if it shows that the process has called exec. */
bool thread_files_read_stat(struct sampler_thread *thread);

/** Update its `status`, which is slow to read. */
bool thread_files_read_status(struct sampler_thread *thread);

/** Update its `status` and `sched`, and tell from them whether it runs and is not just queued. */
bool thread_files_is_on_a_core(struct sampler_thread *thread);

/** Update its `switches`, after a stop that is not counted in its `stops` yet. */
void thread_files_read_switches(struct sampler_thread *thread);

/** Set the call, pc and sp of @snapshot. False unless the thread is blocked. */
bool thread_files_read_call(const struct sampler_thread *thread, struct snapshot *snapshot);

/** Set @file_ret to what its descriptor @fd refers to. False if there is no such one. */
bool thread_files_stat_descriptor(const struct sampler_thread *thread, int fd,
                                  struct stat *file_ret);

/** Its thread pointer, which some C libraries give away without a stop, or 0. */
uint64_t thread_files_find_pointer(struct sampler_thread *thread);

/** The inode of the file that is mapped at @address, or 0 if the kernel does not tell. */
uint64_t thread_files_query_inode(const struct sampler_thread *thread, uint64_t address);

/** Close the files that were kept open. */
void thread_files_close(struct sampler_thread *thread);
