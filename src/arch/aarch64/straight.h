/* What code without branches proves. See struct machine_code for what each function does. */
#pragma once

#include "arch/code.h"

struct call_forecast a64_forecast_call(const struct code_reader *code, uint64_t start,
                                       uint64_t call, uint64_t entry, uint64_t pc);
void a64_correct_layout(const struct code_reader *code, uint64_t address,
                        struct frame_layout *layout);
