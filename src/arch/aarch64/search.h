/*
 * Follows all paths through machine code, each instruction once. A call may never return, and what
 * comes after it then belongs to another path. So the paths that go on after calls are taken last.
 */
#pragma once

#include "arch/aarch64/effects.h"
#include "util/hash.h"
#include "util/vec.h"

struct a64_search {
    const struct code_reader *code;
    const struct function_finder *functions; /* may be NULL */
    uint64_t lowest, highest;
    size_t steps_left;

    struct a64_state state;             /* of the present path, */
    struct a64_instruction instruction; /* before this */
    bool is_following;
    bool is_after_call; /* it has come straight from one */
    bool sp_varies;     /* two paths have met with different stack pointers */

    VEC(struct a64_state) branches, resumptions;
    size_t resumed;
    struct int_map visited; /* with the stack pointer there */
};

void a64_search_start(struct a64_search *search, const struct code_reader *code, uint64_t address,
                      size_t steps);
void a64_search_free(struct a64_search *search);

/** Decode the next instruction of this path or another. False if there is none. */
bool a64_search_advance(struct a64_search *search);

/** Execute that instruction. */
void a64_search_execute(struct a64_search *search);

/** Whether a call that ends at @address is followed by more of its own function. */
bool a64_search_may_resume(const struct a64_search *search, uint64_t address);
