/*
 * Without perf events a stop is an interrupt, which can land in a system call. The guard decides
 * which threads to leave alone: those that look likely to be in a call that this would spoil, for
 * as long as they do, and for good any whose call it may have spoiled once.
 */
#pragma once

#include "sampler/threads.h"

/** Whether the running @thread may be interrupted at @now_ns. This may read its files. */
bool guard_allows(struct sampler_thread *thread, int64_t now_ns);

/** Learn from the call that it was @seen blocked in. */
void guard_note_wait(struct sampler_thread *thread, const struct snapshot *seen, int64_t now_ns);

/** Learn from a stop, after which its call returns @result. True if that may have disturbed it. */
bool guard_note_stop(struct sampler_thread *thread, const struct snapshot *snapshot,
                     int64_t result);
