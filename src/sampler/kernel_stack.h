/* Where in the kernel a blocked thread is. The tool parses the text. */
#pragma once

#include "sampler/threads.h"

/** What the extra borrows from. It needs no initial value. */
struct kernel_stack {
    int error;
    char text[16 * KIB]; /* for the 64 frames that the kernel lists at most */
};

/** Add EXTRA_KERNEL_TEXT to @snapshot of the blocked @thread, or else EXTRA_KERNEL_REFUSAL. */
void kernel_stack_read(struct kernel_stack *stack, const struct sampler_thread *thread,
                       struct snapshot *snapshot);

/** @user_hash mixed with the text in @snapshot, or unchanged if there is none. Never 0. */
uint64_t kernel_stack_hash(uint64_t user_hash, const struct snapshot *snapshot);
