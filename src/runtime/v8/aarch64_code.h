/* Reads V8's code for aarch64. These are as in `struct v8_machine`. */
#pragma once

#include "runtime/v8/machine.h"

struct v8_frame_state v8_a64_frame_state(const struct code_reader *code, uint64_t pc);
struct v8_frame_state v8_a64_baseline_state(const struct code_reader *code, uint64_t start,
                                            uint64_t pc);
bool v8_a64_is_interpreter_return(const struct code_reader *code, uint64_t address);
