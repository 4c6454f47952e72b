/* What a stack walk needs to know about machine code and calling conventions. */
#pragma once

#include <stddef.h>

#include "arch/registers.h"

#define FRAME_MAX_SAVED 11

/**
 * A frame in the usual form. Its canonical frame address (CFA), which is the caller's stack
 * pointer, is a register plus an offset, and the caller's registers lie at offsets from the CFA.
 */
struct frame_layout {
    int32_t cfa_offset;
    uint8_t cfa_register;
    uint8_t saved_count;
    int32_t return_offset;
    uint32_t kept; /* bit N: register N still has the caller's value */
    uint8_t saved_register[FRAME_MAX_SAVED];
    int32_t saved_offset[FRAME_MAX_SAVED];

    /* Without a link register, only trace_frame() and trace_from_entry() give this form. */
    bool returns_by_register; /* the return address is in `return_register`, not at its offset */
    uint8_t return_register;

    /* These are never in CFI or a runtime's tables. */
    bool is_cfa_a_bound; /* the caller's stack pointer may be higher */
    bool loads_cfa; /* the offset is added to the word that lies `cfa_slot` from the register */
    int32_t cfa_slot;
};

#define MAX_LAYOUT_CHOICES 3

/** What a frame may look like, the likeliest first. */
struct layout_choice {
    size_t count;
    struct frame_layout layouts[MAX_LAYOUT_CHOICES];
};

/** Machine code, from a file or a process. */
struct code_reader {
    size_t (*read)(void *source, uint64_t address, void *buffer, size_t size);
    void *source;
};

struct function_finder {
    /** Where the function that holds @address starts, or 0. */
    uint64_t (*start)(void *source, uint64_t address);
    void *source;
};

/** What an address on the stack is, going by the code around it. */
enum return_site {
    RETURN_IMPLAUSIBLE,
    RETURN_AFTER_CALL,
    RETURN_FROM_SIGNAL,    /* the trampoline to which a signal handler returns */
    RETURN_ENDS_THREAD,    /* follows the call of the function that a thread runs */
    RETURN_ENDS_COROUTINE, /* what makecontext() or the like put under a coroutine */
};

/** What following the code from a function's entry to an instruction in it reveals. */
struct entry_trace {
    bool has_layout; /* false if the frame's size varies and it has no frame pointer */
    struct frame_layout layout;
    bool has_other_sp; /* the stack pointer is no longer at a known distance from the first */
    bool has_fp_distance;
    int32_t fp_distance; /* the frame pointer less the stack pointer */
};

enum code_flow {
    CODE_GOES_ON,
    CODE_CALLS,
    CODE_BRANCHES, /* to the target, or on */
    CODE_JUMPS,
    CODE_RETURNS,
    CODE_STOPS, /* or goes where only the registers can tell */
};

/** One instruction, for a runtime that knows more about its code than the traces below can. */
struct code_instruction {
    uint8_t length;
    enum code_flow flow;
    int64_t distance;        /* from its end to the target of a call, branch or jump */
    bool is_indirect;        /* a call or jump whose target is in a register or in memory */
    bool is_padding;         /* of a kind that fills the space between functions */
    bool uses_stack;         /* it moves the stack pointer, or reaches memory through it */
    bool loses_sp;           /* it moves that by an amount that only the registers can tell */
    int64_t sp_change;       /* otherwise, leaving out the return address of a call or return */
    bool saves_fp, loads_fp; /* on the stack, */
    int64_t fp_slot;         /* this far from where the stack pointer was */
};

/** What the code fixes of a system call. The arguments come first, and the number last. */
struct call_forecast {
    uint8_t is_fixed,
        is_from_sp; /* bit N: value N is just that, or an offset from the caller's sp */
    uint64_t values[SYSCALL_ARGUMENTS + 1];
};

struct plt_section {
    uint64_t start, alignment, entry_size; /* as its header has them */
};

struct machine_code {
    uint64_t callee_saved;            /* bit N: a call preserves register N */
    struct frame_layout entry_layout; /* at the first instruction of a function */
    struct frame_layout frame_pointer_layout;
    size_t call_length; /* with a link register: that of every call */

    /** Where each register lies, from the stack pointer, when a signal handler has returned. */
    uint16_t signal_context_offset[REGISTER_MAX_COUNT];

    enum return_site (*classify_return)(const struct code_reader *code, uint64_t address);

    /** A quick test of whether the code from @start up to @end may set the stack pointer anew. */
    bool (*may_replace_sp)(const struct code_reader *code, uint64_t start, uint64_t end);

    /** The address of the pointer through which the PLT entry at @address jumps, or 0. */
    uint64_t (*plt_slot)(const struct code_reader *code, uint64_t address);
    uint64_t (*plt_entry_start)(const struct code_reader *code, const struct plt_section *section,
                                uint64_t address);

    /** False if the @size @bytes do not start with a valid instruction. */
    bool (*describe)(const uint8_t *bytes, size_t size, struct code_instruction *instruction_ret);

    /** Call @visit with each fixed address that the code from @start up to @end has as an operand.
     */
    void (*visit_operands)(const struct code_reader *code, uint64_t start, uint64_t end,
                           void (*visit)(void *context, uint64_t address), void *context);

    /** Follow generated code from @address to a return, to see what it takes off the stack. */
    bool (*trace_to_return)(const struct code_reader *code, uint64_t address, bool after_call,
                            struct frame_layout *layout_ret);

    /** False if no path leads from @entry to @address. */
    bool (*trace_from_entry)(const struct code_reader *code, uint64_t entry, uint64_t address,
                             struct entry_trace *trace_ret);

    /** Follow the code from @entry only until it first calls, by when its frame is set up. */
    bool (*trace_prologue)(const struct code_reader *code, uint64_t entry,
                           struct entry_trace *trace_ret);

    /** Follow the code of a binary both from @address to its ways out, and from its entry there. */
    struct layout_choice (*trace_frame)(const struct code_reader *code,
                                        const struct function_finder *functions, uint64_t address,
                                        bool after_call);

    /**
     * With a link register: of the call that a leaf makes just before @pc. Nothing jumps into the
     * code from @start up to @call, which calls the leaf's @entry.
     */
    struct call_forecast (*forecast_call)(const struct code_reader *code, uint64_t start,
                                          uint64_t call, uint64_t entry, uint64_t pc);

    /** If not NULL: correct what CFI says of the pc @address, where compilers leave it inexact. */
    void (*correct_layout)(const struct code_reader *code, uint64_t address,
                           struct frame_layout *layout);
};

/* All are in every build, since a profile may be named on another machine than it came from. */
extern const struct machine_code x86_64_code, aarch64_code;

/** That of this machine. */
#define code_arch HOST_CODE_ARCH

/** That of a binary with @e_machine in its header, or NULL. */
const struct machine_code *code_arch_of(unsigned e_machine);

/** Note that the caller's @number lies at @offset from the CFA. False if the form cannot say so. */
static inline bool frame_layout_save(struct frame_layout *layout, unsigned number, int64_t offset)
{
    if (layout->saved_count == FRAME_MAX_SAVED || offset != (int32_t)offset)
        return false;
    layout->kept &= ~(UINT32_C(1) << number);
    layout->saved_register[layout->saved_count] = number;
    layout->saved_offset[layout->saved_count++] = (int32_t)offset;
    return true;
}
