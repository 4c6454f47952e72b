/* Puts a thread's Python frames among its native ones. */
#pragma once

#include "runtime/python/codes.h"
#include "runtime/python/evaluator.h"
#include "runtime/python/threads.h"

/** Set the first fields of `codes` and `evaluator`; the rest start zeroed. */
struct python_stacks {
    const struct python_threads *threads;
    struct python_codes codes;
    struct python_evaluator evaluator;

    /* For the present snapshot. */
    VEC(uint32_t) locations;
    VEC(struct python_run) runs;
    frame_list native;
};

void python_stacks_free(struct python_stacks *stacks);

/** As `interleave` in struct frame_reader. */
void python_stacks_interleave(struct python_stacks *stacks, const struct snapshot *snapshot,
                              const struct walk *walk, frame_list *frames);
