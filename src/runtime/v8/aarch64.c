/* V8 on aarch64. Its frames are as on x86-64, but those that C++ calls save registers above them.
 */
#include "runtime/v8/aarch64_code.h"

const struct v8_machine v8_machine = {
    .caller_fp = 0,
    .return_address = 8,
    .caller_sp = 16,
    .native_sp_is_higher = true,
    .marker = -8,
    .closure = -16,
    .bytecode = -32,
    .feedback = {-48, -40},
    .closure_register = 1,
    .deopt_exit_bytes = 4,
    .code_alignment = 32,
    .frame_state = v8_a64_frame_state,
    .baseline_state = v8_a64_baseline_state,
    .is_interpreter_return = v8_a64_is_interpreter_return,
};
