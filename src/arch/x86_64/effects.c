#include "arch/x86_64/effects.h"

/** The operations that ModRM selects for the opcodes 0x81 and 0x83, and for 0xff. */
enum {
    GROUP_ADD = 0,
    GROUP_SUB = 5,
    GROUP_CMP = 7
};
enum {
    GROUP_DEC = 1,
    GROUP_CALL = 2,
    GROUP_JUMP = 4,
    GROUP_PUSH = 6
};

struct execution {
    struct x86_state *state;
    const struct x86_instruction *instruction;
    uint32_t *next_origin;
};

struct x86_state x86_initial_state(uint64_t address)
{
    struct x86_state state = {.address = address};
    for (int i = 0; i < X86_REGISTERS; i++)
        state.registers[i].origin = i;
    return state;
}

static void clobber(const struct execution *run, int number)
{
    if (number >= 0)
        run->state->registers[number] = (struct x86_value){(*run->next_origin)++, 0};
}

static void assign(const struct execution *run, int destination, int source, int64_t offset)
{
    if (destination < 0 || source < 0 || !run->instruction->wide)
        return clobber(run, destination);
    struct x86_value *registers = run->state->registers;
    registers[destination] =
        (struct x86_value){registers[source].origin, registers[source].offset + offset};
}

static void push(struct x86_state *state, int number)
{
    state->registers[X86_RSP].offset -= 8;
    if (number == X86_RBP && !state->pushed_fp &&
        x86_value_equal(state->registers[X86_RBP], (struct x86_value){X86_RBP, 0})) {
        state->pushed_fp = true;
        state->pushed_fp_at = state->registers[X86_RSP];
    }
}

static void load_fp(const struct execution *run, struct x86_value address)
{
    struct x86_state *state = run->state;
    if (state->pushed_fp && x86_value_equal(address, state->pushed_fp_at)) {
        state->registers[X86_RBP] = (struct x86_value){X86_RBP, 0};
        state->pushed_fp = false;
        return;
    }
    clobber(run, X86_RBP);
    state->loaded_fp = true;
    state->loaded_fp_from = address;
    state->loaded_fp_value = state->registers[X86_RBP];
}

static enum x86_flow pop(const struct execution *run, int number)
{
    struct x86_value address = run->state->registers[X86_RSP];
    run->state->registers[X86_RSP].offset += 8;
    if (number != X86_RBP) {
        clobber(run, number);
        return X86_FLOW_NEXT;
    }
    load_fp(run, address);
    return x86_value_equal(address, (struct x86_value){X86_RBP, 0}) ? X86_FLOW_LEAVE_FRAME
                                                                    : X86_FLOW_NEXT;
}

static enum x86_flow call(const struct execution *run)
{
    for (int number = 0; number < X86_R12; number++) {
        if (number != X86_RBX && number != X86_RSP && number != X86_RBP)
            clobber(run, number);
    }
    return X86_FLOW_CALL;
}

static void load(const struct execution *run)
{
    const struct x86_instruction *instruction = run->instruction;
    if (instruction->reg != X86_RBP || instruction->base != X86_RSP || !instruction->wide)
        return assign(run, instruction->reg, instruction->rm, 0);
    struct x86_value address = run->state->registers[X86_RSP];
    address.offset += instruction->displacement;
    load_fp(run, address);
}

/** A loop that probes a large frame page by page ends when rsp equals the other register. */
static void compare(const struct execution *run)
{
    int a = run->instruction->reg, b = run->instruction->rm;
    if (b >= 0 && (a == X86_RSP || b == X86_RSP))
        assign(run, X86_RSP, a == X86_RSP ? b : a, 0);
}

static void compute_with_immediate(const struct execution *run)
{
    const struct x86_instruction *instruction = run->instruction;
    int operation = instruction->reg & 7;
    if (operation == GROUP_ADD || operation == GROUP_SUB)
        assign(run, instruction->rm, instruction->rm,
               operation == GROUP_ADD ? instruction->immediate : -instruction->immediate);
    else if (operation != GROUP_CMP)
        clobber(run, instruction->rm);
}

static enum x86_flow execute_indirect(const struct execution *run)
{
    const struct x86_instruction *instruction = run->instruction;
    int operation = instruction->reg & 7;
    if (operation == GROUP_CALL)
        return call(run);
    if (operation == GROUP_JUMP && instruction->base == X86_RIP)
        return X86_FLOW_RETURN;
    if (operation == GROUP_JUMP)
        return X86_FLOW_JUMP_TO_REGISTER;
    if (operation == GROUP_PUSH)
        push(run->state, instruction->rm);
    else if (operation <= GROUP_DEC)
        clobber(run, instruction->rm);
    else
        return X86_FLOW_STOP;
    return X86_FLOW_NEXT;
}

/** The instructions that write a whole general register, as far as stack code uses them. */
static void execute_data(const struct execution *run)
{
    const struct x86_instruction *instruction = run->instruction;
    uint8_t opcode = instruction->opcode;
    switch (opcode) {
    case 0x00 ... 0x37: /* add, or, adc, sbb, and, sub, xor */
        if ((opcode & 7) == 1 || (opcode & 7) == 3)
            clobber(run, opcode & 2 ? instruction->reg : instruction->rm);
        return;
    case 0x39:
    case 0x3b:
        return compare(run);
    case 0x63: /* movsxd */
    case 0x69: /* imul */
    case 0x6b:
        return clobber(run, instruction->reg);
    case 0x81:
    case 0x83:
        return compute_with_immediate(run);
    case 0x87: /* xchg */
        clobber(run, instruction->reg);
        return clobber(run, instruction->rm);
    case 0x89: /* mov */
        return assign(run, instruction->rm, instruction->reg, 0);
    case 0x8b:
        return load(run);
    case 0x8d: /* lea */
        return assign(run, instruction->reg, instruction->base, instruction->displacement);
    case 0xb8 ... 0xbf: /* mov of an immediate */
        return clobber(run, instruction->embedded);
    case 0xc1: /* shifts */
    case 0xd1:
    case 0xd3:
    case 0xc7: /* mov of an immediate */
        return clobber(run, instruction->rm);
    default:
        return;
    }
}

static enum x86_flow execute_primary(const struct execution *run)
{
    struct x86_state *state = run->state;
    const struct x86_instruction *instruction = run->instruction;
    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        push(state, instruction->embedded);
        return X86_FLOW_NEXT;
    case 0x68: /* push of an immediate */
    case 0x6a:
    case 0x9c: /* pushf */
        push(state, X86_NO_REGISTER);
        return X86_FLOW_NEXT;
    case 0x58 ... 0x5f:
        return pop(run, instruction->embedded);
    case 0x8f:
    case 0x9d: /* popf */
        return pop(run, instruction->rm);
    case 0xc9: /* leave */
        state->registers[X86_RSP] = state->registers[X86_RBP];
        return pop(run, X86_RBP);
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return X86_FLOW_BRANCH;
    case 0xe8:
        return call(run);
    case 0xe9:
    case 0xeb:
        return X86_FLOW_JUMP;
    case 0xc2:
    case 0xc3:
        return X86_FLOW_RETURN;
    case 0xc8:          /* enter */
    case 0xca ... 0xcf: /* far returns and traps */
    case 0xf4:          /* hlt */
        return X86_FLOW_STOP;
    case 0xff:
        return execute_indirect(run);
    default:
        execute_data(run);
        return X86_FLOW_NEXT;
    }
}

static enum x86_flow execute_secondary(const struct execution *run)
{
    switch (run->instruction->opcode) {
    case 0x0b: /* ud2 */
    case 0xb9: /* ud1 */
        return X86_FLOW_STOP;
    case 0x80 ... 0x8f:
        return X86_FLOW_BRANCH;
    case 0x40 ... 0x4f: /* cmov */
    case 0xaf:          /* imul */
    case 0xb6 ... 0xb7: /* movzx */
    case 0xbe ... 0xbf: /* movsx */
        clobber(run, run->instruction->reg);
        return X86_FLOW_NEXT;
    default:
        return X86_FLOW_NEXT;
    }
}

enum x86_flow x86_execute(struct x86_state *state, const struct x86_instruction *instruction,
                          uint32_t *next_origin)
{
    struct execution run = {state, instruction, next_origin};
    state->address += instruction->length;
    if (instruction->map == X86_MAP_PRIMARY)
        return execute_primary(&run);
    return instruction->map == X86_MAP_0F ? execute_secondary(&run) : X86_FLOW_NEXT;
}
