/*
 * V8's code has no unwind tables, and many builtins make a frame only on their slow paths. So we
 * follow the instructions from the pc until they show what state the frame is in. The general
 * tracer will not do, since V8 moves return addresses about in order to push or drop arguments.
 */
#include <string.h>

#include "arch/x86_64/effects.h"
#include "runtime/v8/machine.h"

#define MAX_INSTRUCTIONS 128
#define MAX_BASELINE_PROLOGUE_BYTES 48

#define X86_RCX 1 /* holds the target of a tail call, and of the jump to the next handler */
#define DWARF_RDI 5

/** A value went between a register and this slot of the stack. */
struct move {
    bool is_push;
    struct x86_value slot, value;
};

struct path {
    struct x86_state state;
    struct move moves[MAX_INSTRUCTIONS];
    size_t move_count;
};

static bool decode_at(const struct code_reader *code, uint64_t address,
                      struct x86_instruction *instruction_ret)
{
    uint8_t bytes[X86_MAX_LENGTH];
    return x86_decode(bytes, code->read(code->source, address, bytes, sizeof(bytes)),
                      instruction_ret);
}

/** Where the value that ends up in @slot is at the start of @path. */
static struct v8_frame_state trace_back(const struct path *path, struct x86_value slot)
{
    struct x86_value value = {0};
    bool is_in_register = false;
    for (size_t i = path->move_count; i-- > 0;) {
        const struct move *move = &path->moves[i];
        if (move->is_push && !is_in_register && x86_value_equal(move->slot, slot)) {
            value = move->value;
            is_in_register = true;
        } else if (!move->is_push && is_in_register && x86_value_equal(move->value, value)) {
            slot = move->slot;
            is_in_register = false;
        }
    }
    if (is_in_register && value.origin < X86_REGISTERS && !value.offset)
        return (struct v8_frame_state){V8_RETURN_IN_REGISTER, x86_dwarf_number(value.origin)};
    if (!is_in_register && slot.origin == X86_RSP && slot.offset >= 0 && slot.offset <= UINT16_MAX)
        return (struct v8_frame_state){V8_RETURN_ON_STACK, slot.offset};
    return (struct v8_frame_state){V8_FRAME_UNCLEAR, 0};
}

static enum x86_flow advance(struct path *path, const struct x86_instruction *instruction,
                             uint32_t *next_origin)
{
    const struct x86_value *registers = path->state.registers;
    struct x86_value top = registers[X86_RSP];
    enum x86_flow flow = x86_execute(&path->state, instruction, next_origin);
    bool is_push = (instruction->opcode & 0xf8) == 0x50;
    bool is_pop = (instruction->opcode & 0xf8) == 0x58;
    if (instruction->map == X86_MAP_PRIMARY && (is_push || is_pop))
        path->moves[path->move_count++] = (struct move){is_push, is_push ? registers[X86_RSP] : top,
                                                        registers[instruction->embedded]};
    if (flow == X86_FLOW_JUMP)
        path->state.address += instruction->immediate;
    return flow;
}

static struct v8_frame_state frame_state(const struct code_reader *code, uint64_t pc)
{
    struct path path = {.state = x86_initial_state(pc)};
    const struct x86_value *registers = path.state.registers;
    uint32_t next_origin = X86_REGISTERS;
    struct x86_instruction instruction;
    for (int i = 0; i < MAX_INSTRUCTIONS && decode_at(code, path.state.address, &instruction);
         i++) {
        enum x86_flow flow = advance(&path, &instruction, &next_origin);
        struct x86_value top = registers[X86_RSP];
        if (registers[X86_RBP].origin != X86_RBP && x86_value_equal(registers[X86_RBP], top))
            return trace_back(&path, (struct x86_value){top.origin, top.offset + 8});
        /* By a pop, or by a load before a tail call. */
        if (registers[X86_RBP].origin != X86_RBP)
            return (struct v8_frame_state){V8_FRAME_LEFT_LATER, 0};
        if (flow == X86_FLOW_RETURN ||
            (flow == X86_FLOW_JUMP_TO_REGISTER && instruction.rm == X86_RCX))
            return trace_back(&path, top);
        if (flow != X86_FLOW_NEXT && flow != X86_FLOW_BRANCH && flow != X86_FLOW_JUMP)
            break;
    }
    return (struct v8_frame_state){V8_FRAME_UNCLEAR, 0};
}

static struct v8_frame_state baseline_state(const struct code_reader *code, uint64_t start,
                                            uint64_t pc)
{
    struct x86_state state = x86_initial_state(start);
    uint32_t next_origin = X86_REGISTERS;
    struct x86_instruction instruction;
    while (pc - start < MAX_BASELINE_PROLOGUE_BYTES && state.address < pc &&
           decode_at(code, state.address, &instruction)) {
        if (x86_execute(&state, &instruction, &next_origin) == X86_FLOW_CALL)
            return (struct v8_frame_state){V8_FRAME_LEFT_LATER, 0};
    }
    return (struct v8_frame_state){state.address == pc ? V8_RETURN_ON_STACK : V8_FRAME_LEFT_LATER,
                                   0};
}

static bool is_interpreter_return(const struct code_reader *code, uint64_t address)
{
    /* call *%rcx; then the bytecode is loaded again, by mov -0x20(%rbp), %r12 */
    static const uint8_t expected[] = {0xff, 0xd1, 0x4c, 0x8b, 0x65, 0xe0};
    uint8_t found[sizeof(expected)];
    return code->read(code->source, address - 2, found, sizeof(found)) == sizeof(found) &&
           memcmp(found, expected, sizeof(found)) == 0;
}

const struct v8_machine v8_machine = {
    .caller_fp = 0,
    .return_address = 8,
    .caller_sp = 16,
    .marker = -8,
    .closure = -16,
    .bytecode = -32,
    .feedback = {-48, -40},
    .closure_register = DWARF_RDI,
    .deopt_exit_bytes = 4,
    .code_alignment = 64,
    .frame_state = frame_state,
    .baseline_state = baseline_state,
    .is_interpreter_return = is_interpreter_return,
};
