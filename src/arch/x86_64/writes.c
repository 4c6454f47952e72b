#include "arch/x86_64/writes.h"

#define WORD_BYTES 8

/** The operations that ModRM selects for the opcodes 0x80 to 0x83. */
enum {
    GROUP_ADD = 0,
    GROUP_SUB = 5,
    GROUP_CMP = 7
};

static bool change(struct x86_writes *writes, int number)
{
    writes->registers |= 1 << number;
    return true;
}

/** Without a REX prefix, the byte registers 4 to 7 are parts of the registers 0 to 3. */
static bool change_sized(struct x86_writes *writes, int number, bool is_byte)
{
    if (is_byte && number >= 4 && number < 8)
        change(writes, number - 4);
    return change(writes, number);
}

static bool change_operand(struct x86_writes *writes, const struct x86_instruction *instruction,
                           bool is_byte)
{
    if (instruction->rm >= 0)
        return change_sized(writes, instruction->rm, is_byte);
    writes->stores = instruction->base != X86_RSP;
    return true;
}

static bool assign(struct x86_writes *writes, int destination, int source, int64_t addend)
{
    if (addend > INT16_MIN && addend < INT16_MAX) {
        writes->destination = destination;
        writes->source = source;
        writes->addend = (int32_t)addend;
    }
    return change(writes, destination);
}

/** add, or, adc, sbb, and, sub, xor and cmp, each in six forms. */
static bool find_arithmetic(const struct x86_instruction *instruction, struct x86_writes *writes)
{
    unsigned opcode = instruction->opcode, form = opcode & 7;
    bool is_byte = !(opcode & 1);
    if (opcode >> 3 == GROUP_CMP)
        return true;
    if ((opcode == 0x31 || opcode == 0x33) && instruction->rm == instruction->reg &&
        !instruction->narrow)
        return assign(writes, instruction->reg, X86_NO_REGISTER, 0);
    if (form < 2)
        return change_operand(writes, instruction, is_byte);
    return change_sized(writes, form < 4 ? instruction->reg : 0, is_byte);
}

static bool find_with_immediate(const struct x86_instruction *instruction,
                                struct x86_writes *writes)
{
    int operation = instruction->reg & 7;
    bool is_byte = instruction->opcode == 0x80;
    if (operation == GROUP_CMP)
        return true;
    if (instruction->wide && !is_byte && instruction->rm >= 0 &&
        (operation == GROUP_ADD || operation == GROUP_SUB))
        return assign(writes, instruction->rm, instruction->rm,
                      operation == GROUP_ADD ? instruction->immediate : -instruction->immediate);
    return change_operand(writes, instruction, is_byte);
}

static bool find_primary(const struct x86_instruction *instruction, struct x86_writes *writes)
{
    bool is_byte = !(instruction->opcode & 1), copies = instruction->wide && instruction->rm >= 0;
    switch (instruction->opcode) {
    case 0x00 ... 0x3d:
        return find_arithmetic(instruction, writes);
    case 0x58 ... 0x5f: /* pop */
        return instruction->embedded != X86_RSP && !instruction->narrow &&
               change(writes, instruction->embedded) &&
               assign(writes, X86_RSP, X86_RSP, WORD_BYTES);
    case 0x63: /* movsxd */
    case 0x69: /* imul */
    case 0x6b:
        return change(writes, instruction->reg);
    case 0x80 ... 0x83:
        return find_with_immediate(instruction, writes);
    case 0x84 ... 0x85: /* test */
    case 0xa8 ... 0xa9:
        return true;
    case 0x88 ... 0x89: /* mov */
        return copies && !is_byte ? assign(writes, instruction->rm, instruction->reg, 0)
                                  : change_operand(writes, instruction, is_byte);
    case 0x8a ... 0x8b:
        return copies && !is_byte ? assign(writes, instruction->reg, instruction->rm, 0)
                                  : change_sized(writes, instruction->reg, is_byte);
    case 0x8d: /* lea */
        return instruction->wide && instruction->base >= 0
                   ? assign(writes, instruction->reg, instruction->base, instruction->displacement)
                   : change(writes, instruction->reg);
    case 0x90: /* nop, unless it exchanges with r8 */
        return instruction->embedded == 0;
    case 0xb8 ... 0xbf: /* mov of an immediate */
        return instruction->immediate || instruction->narrow
                   ? change(writes, instruction->embedded)
                   : assign(writes, instruction->embedded, X86_NO_REGISTER, 0);
    case 0xc0 ... 0xc1: /* shifts */
    case 0xd0 ... 0xd3:
        return change_operand(writes, instruction, is_byte);
    case 0xc6 ... 0xc7: /* mov of an immediate */
        return (instruction->reg & 7) == 0 && change_operand(writes, instruction, is_byte);
    case 0xc9: /* leave */
        return !instruction->narrow && change(writes, X86_RBP) &&
               assign(writes, X86_RSP, X86_RBP, WORD_BYTES);
    case 0xf6 ... 0xf7: /* test, not and neg; then mul and div, which use rax and rdx */
        if ((instruction->reg & 7) >= 4)
            return change(writes, 0) && change(writes, 2);
        return (instruction->reg & 7) < 2 || change_operand(writes, instruction, is_byte);
    case 0xfe ... 0xff: /* inc and dec */
        return (instruction->reg & 7) < 2 && change_operand(writes, instruction, is_byte);
    default:
        return false;
    }
}

static bool find_secondary(const struct x86_instruction *instruction, struct x86_writes *writes)
{
    switch (instruction->opcode) {
    case 0x0d: /* prefetch */
    case 0x18:
    case 0x1f: /* nop */
    case 0x10: /* loads of vector registers, and their xor */
    case 0x28:
    case 0x57:
    case 0x6f:
    case 0xef:
        return true;
    case 0x1e: /* endbr64; the rest of its row reads the shadow stack */
        return instruction->reg == 7;
    case 0x11: /* stores of vector registers */
    case 0x29:
    case 0x7f:
        writes->stores = true;
        return true;
    case 0x40 ... 0x4f: /* cmov */
    case 0xaf:          /* imul */
    case 0xb6 ... 0xb7: /* movzx */
    case 0xbe ... 0xbf: /* movsx */
        return change(writes, instruction->reg);
    case 0x90 ... 0x9f: /* setcc */
        return change_operand(writes, instruction, true);
    default:
        return false;
    }
}

bool x86_find_writes(const struct x86_instruction *instruction, struct x86_writes *writes_ret)
{
    *writes_ret = (struct x86_writes){.destination = X86_NO_REGISTER};
    if (instruction->map == X86_MAP_PRIMARY)
        return find_primary(instruction, writes_ret);
    return instruction->map == X86_MAP_0F && find_secondary(instruction, writes_ret);
}
