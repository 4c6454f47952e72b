#include "sampler/kernel_stack.h"

#include <errno.h>

#include "util/hash.h"

void kernel_stack_read(struct kernel_stack *stack, const struct sampler_thread *thread,
                       struct snapshot *snapshot)
{
    if (snapshot->extra_count == SNAPSHOT_MAX_EXTRAS)
        return;
    ssize_t length = process_read_thread_file(&thread->owner->process, thread->tid, "stack",
                                              stack->text, sizeof(stack->text));
    stack->error = length < 0 ? errno : 0;
    struct snapshot_extra *extra = &snapshot->extras[snapshot->extra_count++];
    if (stack->error)
        *extra = (struct snapshot_extra){EXTRA_KERNEL_REFUSAL, sizeof(stack->error),
                                         (const unsigned char *)&stack->error};
    else
        *extra =
            (struct snapshot_extra){EXTRA_KERNEL_TEXT, length, (const unsigned char *)stack->text};
}

uint64_t kernel_stack_hash(uint64_t user_hash, const struct snapshot *snapshot)
{
    const struct snapshot_extra *text = snapshot_find_extra(snapshot, EXTRA_KERNEL_TEXT);
    return text ? hash_bytes(user_hash, text->bytes, text->size) | 1 : user_hash;
}
