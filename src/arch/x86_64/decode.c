#include "arch/x86_64/decode.h"

#include "util/bytes.h"
#include "util/macros.h"

/*
 * What follows each opcode, sixteen opcodes a row:
 *   .  nothing        m  ModRM             x  invalid in 64-bit mode
 *   b  8 bits         B  ModRM, 8 bits     p  is a prefix
 *   z  16 or 32 bits  Z  ModRM, 16 or 32   g  ModRM, and an immediate only for TEST
 *   w  16 bits        d  32 bits           v  16, 32 or 64 bits
 *   a  an address     e  24 bits           *  leads to another map
 */
static const char primary_forms[16][17] = {
    "mmmmbzxxmmmmbzx*", "mmmmbzxxmmmmbzxx", "mmmmbzpxmmmmbzpx", "mmmmbzpxmmmmbzpx",
    "pppppppppppppppp", "................", "xx*mppppzZbB....", "bbbbbbbbbbbbbbbb",
    "BZxBmmmmmmmmmmmm", "..........x.....", "aaaa....bz......", "bbbbbbbbvvvvvvvv",
    "BBw.**BZe.w..bx.", "mmmmxxx.mmmmmmmm", "bbbbbbbbddxb....", "p.pp..gg......mm",
};

static const char secondary_forms[16][17] = {
    "mmmmx.....x.xm.B", "mmmmmmmmmmmmmmmm", "mmmmxxxxmmmmmmmm", "......x.*x*xxxxx",
    "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "BBBBmmm.mmmmmmmm",
    "dddddddddddddddd", "mmmmmmmmmmmmmmmm", "...mBmxx...mBmmm", "mmmmmmmmmmBmmmmm",
    "mmBmBBBm........", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm", "mmmmmmmmmmmmmmmm",
};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8
};
enum {
    ESCAPE = 0x0f,
    ESCAPE_38 = 0x38,
    ESCAPE_3A = 0x3a,
    VEX3 = 0xc4,
    VEX2 = 0xc5,
    EVEX = 0x62
};

struct prefixes {
    uint8_t rex;
    bool short_operands, short_addresses;
};

static char form_of(const char forms[16][17], uint8_t opcode)
{
    return forms[opcode >> 4][opcode & 15];
}

/** Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct bytes *code, struct prefixes *prefixes)
{
    for (;;) {
        uint8_t byte = bytes_unsigned(code, 1);
        if (form_of(primary_forms, byte) != 'p')
            return byte;
        prefixes->rex = byte >> 4 == 4 ? byte : 0;
        prefixes->short_operands |= byte == 0x66;
        prefixes->short_addresses |= byte == 0x67;
    }
}

static char read_vector_opcode(struct bytes *code, struct x86_instruction *instruction)
{
    uint8_t prefix = instruction->opcode;
    unsigned map = bytes_unsigned(code, 1) & 7;
    bytes_skip(code, prefix == EVEX ? 2 : prefix == VEX3);
    instruction->map = X86_MAP_OTHER;
    instruction->opcode = bytes_unsigned(code, 1);
    if (prefix == VEX2 || map == 1)
        return form_of(secondary_forms, instruction->opcode);
    return map == 3 ? 'B' : 'm';
}

/** Returns the form of what follows the opcode. */
static char read_opcode(struct bytes *code, struct x86_instruction *instruction)
{
    char form = form_of(primary_forms, instruction->opcode);
    if (form != '*')
        return form;
    if (instruction->opcode != ESCAPE)
        return read_vector_opcode(code, instruction);

    uint8_t second = bytes_unsigned(code, 1);
    bool has_third = second == ESCAPE_38 || second == ESCAPE_3A;
    instruction->map = has_third ? X86_MAP_OTHER : X86_MAP_0F;
    instruction->opcode = has_third ? bytes_unsigned(code, 1) : second;
    if (has_third)
        return second == ESCAPE_3A ? 'B' : 'm';
    return form_of(secondary_forms, second);
}

static int extend(unsigned bits, unsigned extension)
{
    return (int)(bits & 7) + (extension ? 8 : 0);
}

static void read_operands(struct bytes *code, uint8_t rex, struct x86_instruction *instruction)
{
    unsigned modrm = bytes_unsigned(code, 1), mode = modrm >> 6, base = modrm & 7;
    instruction->reg = extend(modrm >> 3, rex & REX_R);
    if (mode == 3) {
        instruction->rm = extend(base, rex & REX_B);
        return;
    }
    bool has_sib = base == X86_RSP, has_index = false;
    if (has_sib) {
        unsigned sib = bytes_unsigned(code, 1);
        has_index = extend(sib >> 3, rex & REX_X) != X86_RSP;
        base = sib & 7;
    }
    bool has_base = mode != 0 || base != X86_RBP;
    if (mode != 0 || !has_base)
        instruction->displacement = bytes_signed(code, mode == 1 ? 1 : 4);
    if (has_base && !has_index)
        instruction->base = extend(base, rex & REX_B);
    else if (!has_sib)
        instruction->base = X86_RIP;
}

static size_t immediate_size(char form, const struct prefixes *prefixes,
                             const struct x86_instruction *instruction)
{
    size_t natural = prefixes->short_operands && !instruction->wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return natural;
    case 'v':
        return instruction->wide ? 8 : natural;
    case 'a':
        return prefixes->short_addresses ? 4 : 8;
    case 'g':
        if ((instruction->reg & 7) > 1)
            return 0;
        return instruction->opcode & 1 ? natural : 1;
    default:
        return 0;
    }
}

bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction_ret)
{
    struct bytes bytes = bytes_from(code, MIN(size, X86_MAX_LENGTH), 0);
    struct prefixes prefixes = {0};
    struct x86_instruction instruction = {
        .reg = X86_NO_REGISTER, .rm = X86_NO_REGISTER, .base = X86_NO_REGISTER};
    instruction.opcode = read_prefixes(&bytes, &prefixes);
    instruction.wide = prefixes.rex & REX_W;
    instruction.narrow = prefixes.short_operands && !instruction.wide;
    instruction.embedded = extend(instruction.opcode, prefixes.rex & REX_B);

    char form = read_opcode(&bytes, &instruction);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
        read_operands(&bytes, prefixes.rex, &instruction);
    size_t immediate = immediate_size(form, &prefixes, &instruction);
    if (immediate)
        instruction.immediate = bytes_signed(&bytes, immediate);
    instruction.length = bytes.at - code;
    *instruction_ret = instruction;
    return form != 'x' && form != '*' && !bytes.overrun;
}

bool x86_is_padding(const struct x86_instruction *instruction)
{
    if (instruction->map == X86_MAP_0F)
        return instruction->opcode == 0x1f;
    return instruction->map == X86_MAP_PRIMARY &&
           (instruction->opcode == 0xcc || (instruction->opcode == 0x90 && !instruction->embedded));
}
