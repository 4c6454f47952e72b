#include "sample/stack_pool.h"

struct sample_stack *stack_pool_get(struct stack_pool *pool, const uint32_t *locations,
                                    size_t depth, const struct finding *incomplete_reason)
{
    size_t size = depth * sizeof(*locations);
    uint64_t hash = hash_bytes((uintptr_t)incomplete_reason, locations, size);
    struct sample_stack *known = int_map_pointer(&pool->by_hash, hash);
    if (known && known->depth == depth && known->incomplete_reason == incomplete_reason &&
        (!size || memcmp(known->locations, locations, size) == 0))
        return stack_pool_retain(known);

    struct sample_stack *stack = mem_resize(NULL, 1, sizeof(*stack) + size);
    *stack = (struct sample_stack){hash, 1, depth, incomplete_reason, false};
    if (size)
        memcpy(stack->locations, locations, size);
    /* Of two different stacks with one hash, the second goes unshared. */
    if (!known)
        int_map_put(&pool->by_hash, hash, (uintptr_t)stack);
    return stack;
}

struct sample_stack *stack_pool_retain(struct sample_stack *stack)
{
    stack->users++;
    return stack;
}

void stack_pool_release(struct stack_pool *pool, struct sample_stack *stack)
{
    if (!stack || --stack->users)
        return;
    if (int_map_pointer(&pool->by_hash, stack->hash) == stack)
        int_map_remove(&pool->by_hash, stack->hash);
    free(stack);
}

void stack_pool_free(struct stack_pool *pool)
{
    int_map_free(&pool->by_hash);
}
