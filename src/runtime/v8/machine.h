/* What depends on the instruction set in V8's frames and code. Each machine has one file. */
#pragma once

#include "arch/code.h"

/** How far the code at a pc has got with its frame. */
struct v8_frame_state {
    enum {
        V8_FRAME_UNCLEAR,
        V8_FRAME_LEFT_LATER, /* the frame pointer is this code's */
        /* Otherwise it is still, or again, the caller's. The return address is: */
        V8_RETURN_ON_STACK,    /* `where` bytes above the stack pointer */
        V8_RETURN_IN_REGISTER, /* number `where` */
    } kind;
    uint32_t where;
};

struct v8_machine {
    /* From the frame pointer. */
    int caller_fp, return_address, caller_sp;
    int marker, closure, bytecode;
    int feedback[2]; /* it is in one of these, if at all, depending on the release and the tier */
    bool native_sp_is_higher; /* than `caller_sp`, where the caller is C++ */

    unsigned closure_register; /* on entry to a function */
    unsigned deopt_exit_bytes;
    unsigned code_alignment; /* to which V8 10 pads the header of instructions */

    struct v8_frame_state (*frame_state)(const struct code_reader *code, uint64_t pc);

    /** Baseline code has builtins make and leave its frame. Its state at @pc. */
    struct v8_frame_state (*baseline_state)(const struct code_reader *code, uint64_t start,
                                            uint64_t pc);

    /** Whether @address is where bytecode handlers return to the interpreter's entry. */
    bool (*is_interpreter_return)(const struct code_reader *code, uint64_t address);
};

extern const struct v8_machine v8_machine;
