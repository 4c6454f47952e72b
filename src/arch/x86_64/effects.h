/* What an instruction does to the stack, with registers as unknown values plus known offsets. */
#pragma once

#include "arch/x86_64/decode.h"

/** An origin from 0 to 15 is what that register held at the start; later ones are results. */
struct x86_value {
    uint32_t origin;
    int64_t offset;
};

struct x86_state {
    uint64_t address; /* of the next instruction */
    struct x86_value registers[X86_REGISTERS];

    /* Where the first value of rbp has been pushed. */
    bool pushed_fp;
    struct x86_value pushed_fp_at;

    /* Where rbp was last loaded from, if that undid no such push, and what it thereby became. */
    bool loaded_fp;
    struct x86_value loaded_fp_from, loaded_fp_value;
};

enum x86_flow {
    X86_FLOW_NEXT,
    X86_FLOW_CALL,
    X86_FLOW_BRANCH, /* to the target, or on */
    X86_FLOW_JUMP,
    X86_FLOW_JUMP_TO_REGISTER, /* or through one: a tail call or a switch */
    X86_FLOW_RETURN,           /* or a tail call through the GOT */
    X86_FLOW_LEAVE_FRAME,      /* popped rbp from where it pointed at the start */
    X86_FLOW_STOP,
};

struct x86_state x86_initial_state(uint64_t address);

/**
 * Apply @instruction to @state. A result that cannot be followed gets an origin from @next_origin.
 * The target of a branch or jump is the state's new address plus the immediate.
 */
enum x86_flow x86_execute(struct x86_state *state, const struct x86_instruction *instruction,
                          uint32_t *next_origin);

static inline bool x86_value_equal(struct x86_value a, struct x86_value b)
{
    return a.origin == b.origin && a.offset == b.offset;
}
