/*
 * Exactly which registers an instruction changes. effects.h makes a best guess for any instruction;
 * this knows only the common ones, and says so.
 */
#pragma once

#include "arch/x86_64/decode.h"

struct x86_writes {
    uint16_t registers; /* bit N: register N may change */
    bool stores;        /* to memory other than the stack */

    /* One of them may become another plus a constant, or zero if `source` is X86_NO_REGISTER. */
    int destination, source;
    int32_t addend;
};

/** False if @instruction is not known to fall through and to change nothing else. */
bool x86_find_writes(const struct x86_instruction *instruction, struct x86_writes *writes_ret);
