/*
 * Where kernel probes can see the calls of a function begin and end.
 *
 * A return probe (uretprobe) replaces the return address, which breaks exceptions, backtraces,
 * stacks that move, shadow stacks and some sandboxes. So a call's end is seen from ordinary probes
 * in the function's own code. The kernel emulates a few kinds of instruction, and single-steps the
 * rest at up to ten times the cost. A probe therefore goes on the nearest emulated instruction from
 * which the arguments or the result can still be told.
 */
#pragma once

#include "arch/code.h"
#include "util/vec.h"

#define PROBE_ARGUMENTS 3
#define PROBE_NO_REGISTER (-1)

/** A register plus a constant. */
struct probe_value {
    int16_t offset; /* in the kernel's struct pt_regs, or PROBE_NO_REGISTER */
    int32_t addend;
};

/** Holds if `(flags ^ (flags >> fold_shift & fold_mask)) & mask` is nonzero, or zero if negated. */
struct probe_condition {
    uint16_t mask, fold_mask;
    uint8_t fold_shift;
    bool is_negated;
};

enum probe_role {
    PROBE_ENTRY,
    PROBE_EXIT,
    PROBE_ESCAPE, /* a jump to unknown code, whose return will not be seen */
};

struct probe_point {
    uint64_t address;
    enum probe_role role;
    bool is_stepped;
    uint8_t length;                 /* of the instruction */
    uint32_t function;              /* of an entry: its index among those that were asked for */
    struct probe_value return_slot; /* where the return address is, which identifies the call */
    struct probe_value values[PROBE_ARGUMENTS]; /* an entry's arguments, or an exit's result */
    struct probe_condition condition;           /* of an exit, unless its mask is 0 */
};

/** Two of them have one address only if their conditions exclude each other. */
typedef VEC(struct probe_point) probe_point_list;

struct probed_function {
    uint64_t address;
    unsigned arguments;
    bool needs_exits;
    bool stores_result; /* in memory, so an exit counts only at the return itself */
};

/** What is at the target of a jump. */
enum probe_target {
    PROBE_TARGET_CODE,    /* to be followed */
    PROBE_TARGET_COPIER,  /* a function that returns its first argument, such as memset() */
    PROBE_TARGET_UNKNOWN, /* a stub that leads to another binary */
};

struct probe_request {
    struct code_reader code;

    /** It replaces the address of a stub by that of the code behind it, if that can be followed. */
    enum probe_target (*classify)(void *source, uint64_t *address);
    uint64_t (*function_start)(void *source, uint64_t address); /* or 0 if unknown */
    const struct probed_function *functions;
    size_t function_count;
    size_t max_points_per_return; /* a return that would need more is single-stepped */
};

/** A function of our own on which to time probes. It returns its argument. */
struct probe_specimen {
    void *(*call)(void *argument);
    size_t max_points_per_return; /* to ask for */
};

struct probe_arch {
    int16_t pc_offset, frame_pointer_offset, flags_offset; /* in struct pt_regs */
    uint8_t trap_byte;                                     /* the first of a probe's breakpoint */
    struct probe_specimen emulated, stepped;               /* by the kind of its exit */

    /** Append the entries, and then the exits. False if the code cannot be followed safely. */
    bool (*find_points)(const struct probe_request *request, probe_point_list *points);
};

extern const struct probe_arch probe_arch;
