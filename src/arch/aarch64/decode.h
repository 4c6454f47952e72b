/* Decodes A64 instructions, as far as they bear on frames: control flow, pointers and spills. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define A64_LENGTH 4

/** The DWARF numbers, which are also those in an instruction. */
enum {
    A64_CALL_NUMBER = 8, /* of a system call */
    A64_IP0 = 16,        /* this and the next are for the linker's stubs */
    A64_IP1 = 17,
    A64_FP = 29,
    A64_LR = 30,
    A64_SP = 31,
    A64_REGISTERS = 32,
    A64_NONE = 32, /* the zero register, or anything but a whole general one */
};

/** x19 to x29. */
#define A64_CALLEE_SAVED 0x3ff80000U

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_BTI_C 0xd503245fU

enum a64_operation {
    A64_OTHER,
    A64_CONSTANT,     /* target = immediate */
    A64_ADDRESS,      /* likewise, worked out from the pc */
    A64_INSERT,       /* target gets 16 bits of immediate, at `shift` */
    A64_ADD,          /* target = base + immediate; also a move */
    A64_ADD_REGISTER, /* target = base + second * immediate */
    A64_NARROW,       /* target = the low 32 bits of base */
    A64_LOAD,         /* target, and second after it, from base + immediate */
    A64_STORE,
    A64_CALL, /* to immediate, or to base if there is one */
    A64_JUMP, /* likewise */
    A64_BRANCH,
    A64_RETURN, /* to base */
    A64_TRAP,
};

struct a64_instruction {
    enum a64_operation operation;
    uint8_t target, second, base;
    uint8_t shift;
    int32_t step; /* what a load or store then adds to its base */
    int64_t immediate;
    uint32_t writes; /* bit N: it may change register N. A signature counts as no change */
};

/** The instruction @word, which is at @address. */
struct a64_instruction a64_decode(uint32_t word, uint64_t address);

static inline bool a64_changes_flow(const struct a64_instruction *instruction)
{
    return instruction->operation >= A64_CALL;
}
