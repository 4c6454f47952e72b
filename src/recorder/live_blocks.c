#include "recorder/live_blocks.h"

/** Stands in for a thread, which its blocks may outlive. */
struct owner {
    struct sample_thread thread;
    char *name;
    size_t blocks;
};

struct live_block {
    uint64_t id;
    int64_t time_ns, weight_bytes;
    struct owner *owner;
    struct sample_stack *stack;
};

static struct owner *hold_owner(struct live_blocks *live, const struct sample_thread *thread)
{
    struct owner *owner = int_map_pointer(&live->owners, thread->id);
    if (!owner) {
        owner = MEM_NEW(struct owner);
        owner->name = mem_strdup(thread->figures.name ?: "");
        owner->thread = (struct sample_thread){thread->id, thread->process,
                                               .figures = profile_unknown_thread()};
        owner->thread.figures.tid = thread->figures.tid;
        owner->thread.figures.name = owner->name;
        owner->thread.figures.state = THREAD_EXITED;
        int_map_put(&live->owners, thread->id, (uintptr_t)owner);
    }
    owner->blocks++;
    return owner;
}

static void release(struct live_blocks *live, struct live_block *block)
{
    stack_pool_release(&live->stream->stacks, block->stack);
    if (--block->owner->blocks)
        return;
    int_map_remove(&live->owners, block->owner->thread.id);
    free(block->owner->name);
    free(block->owner);
}

void live_blocks_free(struct live_blocks *live)
{
    VEC_FOREACH (block, &live->blocks)
        release(live, block);
    VEC_FREE(&live->blocks);
    int_map_free(&live->listed);
    int_map_free(&live->owners);
}

void live_blocks_add(struct live_blocks *live, uint64_t block_id, const struct sample *allocation)
{
    VEC_PUSH(&live->blocks,
             (struct live_block){block_id, allocation->time_ns, allocation->weights[WEIGHT_ALLOC],
                                 hold_owner(live, allocation->thread),
                                 stack_pool_retain(allocation->stack)});
}

static bool is_listed(const struct live_blocks *live, const struct live_block *block)
{
    uint64_t unused;
    return int_map_get(&live->listed, block->id, &unused);
}

void live_blocks_update(struct live_blocks *live, const block_id_list *ids)
{
    int_map_free(&live->listed);
    VEC_FOREACH (id, ids)
        int_map_put(&live->listed, *id, 0);

    size_t kept = 0;
    VEC_FOREACH (block, &live->blocks) {
        if (is_listed(live, block))
            live->blocks.items[kept++] = *block;
        else
            release(live, block);
    }
    live->blocks.count = kept;
}

int64_t live_blocks_send(const struct live_blocks *live)
{
    int64_t count = 0;
    VEC_FOREACH (block, &live->blocks) {
        if (!is_listed(live, block))
            continue;
        struct sample sample = sample_of_bytes(block->time_ns, &block->owner->thread, block->stack,
                                               WEIGHT_LIVE, block->weight_bytes);
        stream_send_sample(live->stream, &sample);
        count++;
    }
    return count;
}
