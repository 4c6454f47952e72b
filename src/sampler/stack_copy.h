/* Copying a thread's stack, without reading any file: the thread may be stopped meanwhile. */
#pragma once

#include "sampler/session.h"

/**
 * Copy the part of its stack that the stopped @thread is likely to be using, before its registers
 * are known. Empty if there is no telling. It borrows the session's buffer until the next call.
 */
struct stack_range stack_copy_ahead(struct session *session, const struct watched_thread *thread);

/**
 * Fill the ranges of @snapshot, whose stack pointer and thread pointer are set. They borrow the
 * session's buffers until the next copy. @ahead, unless empty, must be from the same stop.
 */
void stack_copy(struct session *session, struct watched_thread *thread, struct stack_range ahead,
                struct snapshot *snapshot);

/**
 * Go through the motions of a copy, and throw it away. Between ticks the caches go cold, and it is
 * better to refill them before a stop than during it.
 */
void stack_copy_rehearse(struct session *session, const struct watched_thread *thread);

/** Learn the thread pointer of @thread without stopping it, where its C library allows that. */
void stack_copy_find_thread_pointer(struct watched_thread *thread);

/** Tells whether a thread is still where it was: covers the pc, the sp and the stack. */
uint64_t stack_copy_hash(const struct snapshot *snapshot);
