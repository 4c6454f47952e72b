/* Instructions at an address in a file or a process. */
#pragma once

#include "arch/aarch64/decode.h"
#include "arch/code.h"

static inline bool a64_fetch(const struct code_reader *code, uint64_t address, uint32_t *word_ret)
{
    return address % A64_LENGTH == 0 &&
           code->read(code->source, address, word_ret, A64_LENGTH) == A64_LENGTH;
}

/** 0, which traps, if there is no code there. */
static inline uint32_t a64_word_at(const struct code_reader *code, uint64_t address)
{
    uint32_t word;
    return a64_fetch(code, address, &word) ? word : 0;
}

static inline struct a64_instruction a64_instruction_at(const struct code_reader *code,
                                                        uint64_t address)
{
    return a64_decode(a64_word_at(code, address), address);
}
