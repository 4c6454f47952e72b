/*
 * An assembler for BPF. The macros append to the `struct assembler *as` that is in scope, and name
 * the destination first. All arithmetic is on 64 bits, and comparisons are unsigned.
 *
 *     label done = asm_label(as);
 *     IF(R1, JEQ, 0, done);     if (r1 == 0) goto done
 *     OP_REG(R1, ADD, R2);      r1 += r2
 *     PLACE(done);
 *
 * A helper takes its arguments in R1 to R5, which it destroys, and returns in R0.
 */
#pragma once

#include "probe/bpf.h"
#include "util/vec.h"

enum bpf_register {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    R6,
    R7,
    R8,
    R9,
    FRAME, /* points just above the program's stack */
};

enum bpf_helper {
    HELPER_LOOKUP = 1,
    HELPER_UPDATE = 2,
    HELPER_DELETE = 3,
    HELPER_TIME = 5,
    HELPER_RANDOM = 7,
    HELPER_CPU = 8,
    HELPER_TAIL_CALL = 12,
    HELPER_THREAD_IDS = 14,
    HELPER_READ_USER = 112,
    HELPER_NAMESPACE_IDS = 120,
    HELPER_RING_RESERVE = 131,
    HELPER_RING_SUBMIT = 132,
    HELPER_RING_QUERY = 134,
};

typedef uint32_t label;

/** A zeroed one is empty. */
struct assembler {
    VEC(struct bpf_insn) code;
    VEC(size_t) labels; /* their positions */
    VEC(size_t) jumps;  /* the positions of those whose offset is still a label */
};

void asm_free(struct assembler *as);

/** A new label, which PLACE() puts somewhere. */
label asm_label(struct assembler *as);

/** Append one instruction. */
void asm_emit(struct assembler *as, int code, int destination, int source, long offset,
              int64_t immediate);

/** Append a jump to @target, which need not have been placed yet. */
void asm_jump(struct assembler *as, int code, int left, int right, int64_t immediate, label target);

/** Load 64 bits, which stand for a map or its value if @kind is not 0. */
void asm_wide(struct assembler *as, int destination, int kind, uint64_t value);

/** Resolve the jumps and load the program, as bpf_load() does. */
int asm_load(struct assembler *as, bool for_link);

#define OP(to, op, value) asm_emit(as, BPF_ALU64 | BPF_##op | BPF_K, to, 0, 0, value)
#define OP_REG(to, op, from) asm_emit(as, BPF_ALU64 | BPF_##op | BPF_X, to, from, 0, 0)
#define SET(to, value) OP(to, MOV, value)
#define SET_WIDE(to, value) asm_wide(as, to, 0, value)
#define SET_MAP(to, fd) asm_wide(as, to, BPF_PSEUDO_MAP_FD, fd)
#define SET_MAP_VALUE(to, fd) asm_wide(as, to, 2, fd) /* an array's first element */
#define COPY(to, from) OP_REG(to, MOV, from)
#define COPY_32(to, from) asm_emit(as, BPF_ALU | BPF_MOV | BPF_X, to, from, 0, 0)
#define ADDRESS(to, base, offset) (COPY(to, base), OP(to, ADD, offset))

#define LOAD(to, base, offset) asm_emit(as, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0)
#define STORE(base, offset, from) asm_emit(as, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0)
#define STORE_VALUE(base, offset, value)                                                           \
    asm_emit(as, BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, value)
#define ATOMIC_ADD(base, offset, from)                                                             \
    asm_emit(as, BPF_STX | BPF_XADD | BPF_DW, base, from, offset, 0)

#define IF(left, test, value, target) asm_jump(as, BPF_##test | BPF_K, left, 0, value, target)
#define IF_REG(left, test, right, target) asm_jump(as, BPF_##test | BPF_X, left, right, 0, target)
#define GOTO(target) asm_jump(as, BPF_JA, 0, 0, 0, target)
#define PLACE(target) (as->labels.items[target] = as->code.count)
#define CALL(helper) asm_emit(as, BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_##helper)
#define RETURN() (SET(R0, 0), asm_emit(as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0))

/** Keep a register at or above a value, or at or below it, by skipping one instruction. */
#define AT_LEAST(to, value) (asm_emit(as, BPF_JMP | BPF_JGE, to, 0, 1, value), SET(to, value))
#define AT_MOST(to, value) (asm_emit(as, BPF_JMP | BPF_JLE, to, 0, 1, value), SET(to, value))
#define AT_LEAST_REG(to, from)                                                                     \
    (asm_emit(as, BPF_JMP | BPF_JGE | BPF_X, to, from, 1, 0), COPY(to, from))
