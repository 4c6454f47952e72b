/*
 * A stack may be in pieces, as with -fsplit-stack, or with a library that moves a deep recursion to
 * new memory. Only a walk can find the next piece, so the plan lists those that walks have needed.
 */
#pragma once

#include "recorder/stack_builder.h"
#include "sample/plan.h"

/** For one thread. A zeroed one has none. */
struct stack_pieces {
    uint32_t walks;
    size_t count;
    struct known_piece {
        struct plan_piece planned;
        uint32_t used_at; /* in walks */
    } items[PLAN_MAX_PIECES];
};

enum pieces_change {
    PIECES_SAME,
    PIECES_FEWER,
    PIECES_MORE, /* or larger, so that the walk of another snapshot may get further */
};

/** Learn from the walk of @snapshot, which came to @built. */
enum pieces_change stack_pieces_revise(struct stack_pieces *pieces, const struct snapshot *snapshot,
                                       const struct built_stack *built);

void stack_pieces_plan(const struct stack_pieces *pieces, struct capture_plan *plan);
