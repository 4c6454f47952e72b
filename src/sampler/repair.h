/*
 * After any stop the kernel fails some calls with EINTR, and goes on with others by way of
 * restart_syscall(), for which a seccomp filter may kill the process. Both are repaired by having
 * the thread make the call again.
 */
#pragma once

#include "sampler/eintr.h"

/** The code around a stopped thread's pc, for the machines that need it to tell of a call. */
struct call_code {
    pid_t tid;
    uint64_t start;
    bool is_read;
    uint8_t bytes[CALL_CODE_BYTES];
};

static inline bool repair_needs_code(void)
{
    return arch_thread.confirm_call;
}

static inline struct call_code repair_code_of(const struct tracer_event *event)
{
    return (struct call_code){event->tid, .start = event->state.registers.value[REGISTER_PC] -
                                                   CALL_CODE_BEFORE};
}

/** Fill in the rest of such a struct call_code. This may wait for the target's mmap_lock. */
void repair_read_code(void *opaque);

/**
 * Settle the call of @event, and repair it if the stop broke it. @code may be NULL, and is then
 * read only if the target could otherwise come to harm.
 */
void repair_call(struct tracer_event *event, const struct call_code *code,
                 const struct eintr_history *history);
