/* Works out frames from machine code. See struct machine_code for what each function does. */
#pragma once

#include "arch/code.h"

bool a64_trace_to_return(const struct code_reader *code, uint64_t address, bool after_call,
                         struct frame_layout *layout_ret);
bool a64_trace_from_entry(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct entry_trace *trace_ret);
bool a64_trace_prologue(const struct code_reader *code, uint64_t entry,
                        struct entry_trace *trace_ret);
struct layout_choice a64_trace_frame(const struct code_reader *code,
                                     const struct function_finder *functions, uint64_t address,
                                     bool after_call);
