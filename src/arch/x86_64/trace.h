/* Works out frames from machine code. See struct machine_code for what each function does. */
#pragma once

#include "arch/code.h"

#define X86_DWARF_FP 6
#define X86_DWARF_SP 7

/** After "push %rbp; mov %rsp,%rbp". */
#define X86_FRAME_POINTER_LAYOUT                                                                   \
    {                                                                                              \
        .cfa_register = X86_DWARF_FP, .cfa_offset = 16, .return_offset = -8, .saved_count = 1,     \
        .saved_register = {X86_DWARF_FP}, .saved_offset = {                                        \
            -16                                                                                    \
        }                                                                                          \
    }

bool x86_trace_to_return(const struct code_reader *code, uint64_t address, bool after_call,
                         struct frame_layout *layout_ret);
bool x86_trace_from_entry(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct entry_trace *trace_ret);
bool x86_trace_prologue(const struct code_reader *code, uint64_t entry,
                        struct entry_trace *trace_ret);
struct layout_choice x86_trace_frame(const struct code_reader *code,
                                     const struct function_finder *functions, uint64_t address,
                                     bool after_call);
bool x86_describe(const uint8_t *bytes, size_t size, struct code_instruction *instruction_ret);
