/* Copying a thread's stack, without reading any file: the thread may be stopped meanwhile. */
#pragma once

#include "capture/session.h"

/**
 * Fill the ranges of @snapshot, whose stack pointer and thread pointer are set. They borrow the
 * session's buffer until the next copy.
 */
void stack_copy(struct session *session, struct watched_thread *thread, struct snapshot *snapshot);

/**
 * Copy where @thread's stack last was, and throw that away. Between ticks the caches go cold, and
 * it is better to refill them before a stop than during it.
 */
void stack_copy_rehearse(struct session *session, struct watched_thread *thread);

/** Learn the thread pointer of @thread without stopping it, where its C library allows that. */
void stack_copy_find_thread_pointer(struct watched_thread *thread);

/** Tells whether a thread is still where it was: covers the pc, the sp and the stack. */
uint64_t stack_copy_hash(const struct snapshot *snapshot);
