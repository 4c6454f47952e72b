#include "arch/aarch64/straight.h"

#include "arch/aarch64/effects.h"

#define LONGEST_PROLOGUE 16 /* or epilogue */
#define LONGEST_WRAPPER 256 /* bytes, up to its system call */

/** Where the straight code that ends at @address begins, and whether it loads a frame record. */
static uint64_t look_back(const struct code_reader *code, uint64_t address, bool *has_popped_ret)
{
    uint32_t word;
    for (int i = 0; i < LONGEST_PROLOGUE && a64_fetch(code, address - A64_LENGTH, &word); i++) {
        struct a64_instruction before = a64_decode(word, address - A64_LENGTH);
        if (a64_changes_flow(&before))
            break;
        *has_popped_ret |= before.operation == A64_LOAD && before.base == A64_SP &&
                           before.target == A64_FP && before.second == A64_LR;
        address -= A64_LENGTH;
    }
    return address;
}

/** Execute up to the address @end, or to a change of flow, which is returned. */
static struct a64_instruction run_straight(const struct code_reader *code, struct a64_state *state,
                                           uint64_t end)
{
    uint32_t word;
    while (state->address != end && a64_fetch(code, state->address, &word)) {
        struct a64_instruction instruction = a64_decode(word, state->address);
        if (a64_changes_flow(&instruction))
            return instruction;
        a64_execute(state, &instruction);
    }
    return (struct a64_instruction){.operation = A64_OTHER};
}

/*
 * Before LLVM 15, the CFI describes a prologue only once it is over, and an epilogue not at all. A
 * walk by it would skip the caller.
 */
void a64_correct_layout(const struct code_reader *code, uint64_t address,
                        struct frame_layout *layout)
{
    bool has_popped = false;
    uint64_t start = look_back(code, address, &has_popped);
    struct a64_state state;
    struct frame_layout proven;
    a64_start(&state, address);
    struct a64_instruction last =
        run_straight(code, &state, address + A64_LENGTH * (uint64_t)LONGEST_PROLOGUE);
    if (last.operation == A64_RETURN || (last.operation == A64_JUMP && has_popped)) {
        unsigned link = last.operation == A64_RETURN ? last.base : A64_LR;
        if (a64_layout_before_exit(&state, link, &proven) && proven.cfa_register == A64_SP) {
            *layout = proven;
            return;
        }
    }
    if (!layout->returns_by_register || layout->cfa_register != A64_SP || layout->cfa_offset)
        return;
    a64_start(&state, start);
    run_straight(code, &state, address);
    struct entry_trace trace = a64_layout_since_entry(&state, false);
    if (trace.has_layout && trace.layout.cfa_offset > 0)
        *layout = trace.layout;
}

struct call_forecast a64_forecast_call(const struct code_reader *code, uint64_t start,
                                       uint64_t call, uint64_t entry, uint64_t pc)
{
    struct call_forecast forecast = {0};
    struct a64_state state;
    uint32_t word;
    a64_start(&state, start);
    run_straight(code, &state, call);
    if (state.address != call || pc - entry > LONGEST_WRAPPER ||
        !a64_fetch(code, pc - A64_LENGTH, &word) || word != A64_SVC)
        return forecast;
    struct a64_value sp = state.registers[A64_SP];
    state.address = entry;
    run_straight(code, &state, pc - A64_LENGTH);
    for (unsigned i = 0; state.address == pc - A64_LENGTH && i <= SYSCALL_ARGUMENTS; i++) {
        struct a64_value value = state.registers[i < SYSCALL_ARGUMENTS ? i : A64_CALL_NUMBER];
        bool is_from_sp = value.kind == A64_FIRST && sp.kind == A64_FIRST && value.base == sp.base;
        forecast.is_fixed |= (value.kind == A64_FIXED) << i;
        forecast.is_from_sp |= is_from_sp << i;
        forecast.values[i] = value.offset - (is_from_sp ? sp.offset : 0);
    }
    return forecast;
}
