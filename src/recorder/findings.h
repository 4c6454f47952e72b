/* Adds to a profile why one process is not getting on: waits, deadlocks and throttling. */
#pragma once

#include "arch/registers.h"
#include "modules/address_space.h"
#include "profile/profile.h"

struct findings;

/** Call at the start of the recording. @profile and @process are borrowed. */
struct findings *findings_new(struct profile *profile, uint32_t process_index,
                              struct process *process);
void findings_free(struct findings *findings);

/** A thread that is still alive, and the call that it was blocked in when last seen, if any. */
struct seen_thread {
    uint32_t thread; /* in the profile, with its state and its named last_stack */
    struct syscall_state syscall;
    uint64_t thread_pointer; /* 0 if unknown */
};

/** Call once, when sampling is over. @space is NULL, and @count 0, if the process is gone. */
void findings_finish(struct findings *findings, struct address_space *space,
                     const struct seen_thread *threads, size_t count);

/** Add what takes a second look some time after findings_finish(), with the same @space. */
void findings_confirm(struct findings *findings, struct address_space *space);
