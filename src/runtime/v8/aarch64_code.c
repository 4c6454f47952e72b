/*
 * Code without a frame keeps its return address in x30. So we follow the instructions from the pc
 * until they make a frame, leave one, or go away without either.
 */
#include "runtime/v8/aarch64_code.h"

#include "arch/aarch64/fetch.h"

#define MAX_INSTRUCTIONS 128
#define MAX_BASELINE_PROLOGUE_BYTES 64

#define CALLS_HANDLER 0xd63f0040U  /* blr x2 */
#define LOADS_BYTECODE 0xf85e03b4U /* ldur x20, [x29, #-32] */
#define BTI_J 0xd503249fU

static const struct v8_frame_state unclear = {V8_FRAME_UNCLEAR, 0};
static const struct v8_frame_state framed = {V8_FRAME_LEFT_LATER, 0};
static const struct v8_frame_state frameless = {V8_RETURN_IN_REGISTER, A64_LR};

static bool makes_frame(const struct a64_instruction *instruction)
{
    return instruction->operation == A64_ADD && instruction->target == A64_FP &&
           instruction->base == A64_SP;
}

/** Tail calls, and the jump to the next bytecode's handler, use x17; a switch does not. */
static bool goes_away(const struct a64_instruction *instruction)
{
    return (instruction->operation == A64_RETURN && instruction->base == A64_LR) ||
           (instruction->operation == A64_JUMP && instruction->base == A64_IP1);
}

struct v8_frame_state v8_a64_frame_state(const struct code_reader *code, uint64_t pc)
{
    bool has_link = true;
    for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
        struct a64_instruction instruction = a64_instruction_at(code, pc);
        if (makes_frame(&instruction) || goes_away(&instruction))
            return has_link ? frameless : unclear;
        if (instruction.writes >> A64_FP & 1)
            return framed;
        has_link &= !(instruction.writes >> A64_LR & 1);
        if (instruction.operation == A64_JUMP && instruction.base == A64_NONE)
            pc = (uint64_t)instruction.immediate;
        else if (instruction.operation == A64_BRANCH || !a64_changes_flow(&instruction))
            pc += A64_LENGTH;
        else
            break;
    }
    return unclear;
}

/** It links its frame itself, and has the builtin fill that. Another takes it apart. */
struct v8_frame_state v8_a64_baseline_state(const struct code_reader *code, uint64_t start,
                                            uint64_t pc)
{
    if (pc - start >= MAX_BASELINE_PROLOGUE_BYTES)
        return framed;
    for (uint64_t offset = 0; offset < pc - start; offset += A64_LENGTH) {
        struct a64_instruction instruction = a64_instruction_at(code, start + offset);
        if (makes_frame(&instruction))
            return framed;
    }
    return frameless;
}

bool v8_a64_is_interpreter_return(const struct code_reader *code, uint64_t address)
{
    uint32_t words[3];
    return code->read(code->source, address - A64_LENGTH, words, sizeof(words)) == sizeof(words) &&
           words[0] == CALLS_HANDLER && words[words[1] == BTI_J ? 2 : 1] == LOADS_BYTECODE;
}
