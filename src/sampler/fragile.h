/*
 * Which system calls an interrupt can spoil. The kernel takes it for a pending signal, and any call
 * that checks for one gives up early: with an error, with a restart, or with a short count. These
 * functions read nothing, and where they cannot know they assume the worst.
 */
#pragma once

#include "arch/syscalls.h"
#include "sample/snapshot.h"

enum descriptor_kind {
    DESCRIPTOR_UNKNOWN,
    DESCRIPTOR_FILE,
    DESCRIPTOR_NONBLOCKING, /* a pipe, socket or terminal, whose user expects short counts */
    DESCRIPTOR_BLOCKING,    /* likewise, but its user may not */
    DESCRIPTOR_ENDLESS,     /* /dev/zero, /dev/urandom and their kin */
};

/** The descriptor whose kind the judgement of this call rests on, or -1. */
int fragile_descriptor(const struct snapshot *snapshot, int64_t result);

/** Whether an interrupt may be why the call of @snapshot returns @result to the program. */
bool fragile_may_be_disturbed(const struct snapshot *snapshot, int64_t result,
                              enum descriptor_kind kind);

/** Whether a call that restarts may have thrown its work away, and so might never finish. */
bool fragile_may_lose_work(const struct syscall_state *call, int64_t result);

/** Whether a thread that waits in @call has one of these calls among its habits. */
bool fragile_is_batch(const struct syscall_state *call);
