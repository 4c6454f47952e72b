/* Frames that CFI describes with DWARF expressions: PLTs, realigned stacks, hand-written code. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/stack_memory.h"

enum step_result {
    STEP_DONE,
    STEP_NEEDS_REGISTER,
    STEP_UNREADABLE, /* it refers to memory outside the snapshot */
    STEP_INVALID,
};

/** What an expression may refer to. */
struct expression_context {
    const struct registers *registers;
    struct stack_memory *memory;
    uint64_t cfa;
};

/** Evaluate @ops. Stores whether the result is a value, as opposed to the address of one. */
enum step_result expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                                     size_t count, uint64_t *result_ret, bool *is_value_ret);

/** Turn @registers into those of the caller of @frame. On failure they are unchanged. */
enum step_result expression_step(Dwarf_Frame *frame, struct stack_memory *memory,
                                 struct registers *registers);
