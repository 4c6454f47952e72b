/* Shares equal stacks among the samples that wait for their weights, and frees each after them. */
#pragma once

#include "sample/sample.h"

/** A zeroed pool is empty. */
struct stack_pool {
    struct int_map by_hash;
};

/** The caller is a user of the result. @incomplete_reason must outlive it. */
struct sample_stack *stack_pool_get(struct stack_pool *pool, const uint32_t *locations,
                                    size_t depth, const struct finding *incomplete_reason);

/** Become one more user of @stack, and return it. */
struct sample_stack *stack_pool_retain(struct sample_stack *stack);

/** Stop being a user of @stack, which may be NULL. */
void stack_pool_release(struct stack_pool *pool, struct sample_stack *stack);

/** Call once no stack has a user. */
void stack_pool_free(struct stack_pool *pool);
