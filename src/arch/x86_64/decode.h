/* Splits x86-64 machine code into instructions, and those into their fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define X86_MAX_LENGTH 15

/** Registers as instructions number them, which is not as DWARF does. */
enum {
    X86_RBX = 3,
    X86_RSP = 4,
    X86_RBP = 5,
    X86_R12 = 12,
    X86_REGISTERS = 16,
    X86_NO_REGISTER = -1,
    X86_RIP = -2,
};

/** Bit N: a call preserves register N. */
#define X86_CALLEE_SAVED (1 << X86_RBX | 1 << X86_RBP | 15 << X86_R12)

static inline uint8_t x86_dwarf_number(unsigned number)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return number < sizeof(first_eight) ? first_eight[number] : (uint8_t)number;
}

enum x86_map {
    X86_MAP_PRIMARY,
    X86_MAP_0F,
    X86_MAP_OTHER, /* the three-byte maps and all of AVX: none moves the stack */
};

struct x86_instruction {
    uint8_t length;
    enum x86_map map;
    uint8_t opcode;
    bool wide;    /* 64-bit operands */
    bool narrow;  /* 16-bit operands, where the prefix for them has no other meaning */
    int embedded; /* the register in the opcode's low bits, for the opcodes that have one */
    int reg;      /* ModRM's register; its low three bits extend some opcodes */
    int rm;       /* ModRM's other operand if it is a register, else X86_NO_REGISTER */
    int base;     /* of a memory operand without an index, else X86_NO_REGISTER */
    int64_t displacement, immediate;
};

/** False if the @size bytes at @code do not start with a valid instruction. */
bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction_ret);

/** Whether it is one of those that fill the space between functions: nop in any length, or int3. */
bool x86_is_padding(const struct x86_instruction *instruction);
