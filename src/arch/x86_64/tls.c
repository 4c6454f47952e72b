#include "arch/tls.h"

#include <string.h>

#include "arch/words.h"
#include "arch/x86_64/decode.h"
#include "util/macros.h"

#define MAX_STATIC_TLS_BYTES (INT64_C(1) << 32)

enum {
    PREFIX_FS = 0x64,
    REX_W = 0x48,
    REX_R = 0x04,
    REX_B = 0x01,
    OP_ADD = 0x03,
    OP_SUB = 0x2b,
    OP_IMMEDIATE_32 = 0x81,
    OP_IMMEDIATE_8 = 0x83,
    OP_STORE = 0x89,
    OP_MOV = 0x8b,
    OP_LEA = 0x8d,
    OP_MOV_IMMEDIATE = 0xc7,
    OP_CALL = 0xe8,
    MODRM_ADD_TO_RDI = 0xc7,
    RAX = 0,
    RSP = 4,
    RBP = 5,
    RDI = 7,
};

static enum relocation_kind classify_relocation(uint32_t type)
{
    switch (type) {
    case R_X86_64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_X86_64_TPOFF64:
        return RELOCATION_TLS_OFFSET;
    case R_X86_64_DTPMOD64:
        return RELOCATION_TLS_MODULE;
    case R_X86_64_TLSDESC:
        return RELOCATION_TLS_DESCRIPTOR;
    default:
        return RELOCATION_OTHER;
    }
}

/* The block lies right below the thread pointer, and is as far off its alignment as in the file. */
static int64_t program_block_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
    uint64_t padding = alignment > 1 ? -(address + size) & (alignment - 1) : 0;
    return (int64_t)(0 - size - padding);
}

static bool is_static_offset(uint64_t value)
{
    return (int64_t)value < 0 && (int64_t)value > -MAX_STATIC_TLS_BYTES;
}

static bool is_static_descriptor(const struct memory_reader *memory, const uint64_t words[static 2])
{
    (void)memory;
    return is_static_offset(words[1]);
}

/** A 64-bit instruction of the form `opcode displacement(%base), %target`. */
struct memory_instruction {
    unsigned opcode, target, base;
    int64_t displacement;
    size_t length;
};

static bool decode_memory_instruction(const unsigned char *code, size_t size,
                                      struct memory_instruction *instruction_ret)
{
    if (size < 3 || (code[0] & ~(REX_R | REX_B)) != REX_W)
        return false;
    unsigned mode = code[2] >> 6, base = code[2] & 7;
    size_t length = mode == 0 ? 3 : mode == 1 ? 4 : 7;
    /* The rest are a register, an indexed address and an address relative to the pc. */
    if (mode == 3 || base == RSP || (mode == 0 && base == RBP) || size < length)
        return false;
    *instruction_ret = (struct memory_instruction){
        .opcode = code[1],
        .target = (code[2] >> 3 & 7) | (code[0] & REX_R ? 8 : 0),
        .base = base | (code[0] & REX_B ? 8 : 0),
        .length = length,
    };
    if (mode != 0)
        instruction_ret->displacement =
            mode == 1 ? (int8_t)code[3] + INT64_C(0) : int32_at(code + 3);
    return true;
}

/** The constant of `add $constant, %rdi` or `lea constant(%rdi), %any` at @code, or 0. */
static int64_t constant_added_to_rdi(const unsigned char *code, size_t size)
{
    if (size >= 7 && code[0] == REX_W && code[2] == MODRM_ADD_TO_RDI) {
        if (code[1] == OP_IMMEDIATE_8)
            return (int8_t)code[3];
        if (code[1] == OP_IMMEDIATE_32)
            return int32_at(code + 3);
    }
    struct memory_instruction lea;
    if (decode_memory_instruction(code, size, &lea) && lea.opcode == OP_LEA && lea.base == RDI)
        return lea.displacement;
    return 0;
}

/* Bytes in the middle of another instruction could match, so callers want a second witness. */
static bool decode_field_address(const unsigned char *code, size_t size, uint64_t *offset_ret)
{
    for (size_t at = 0; at < size; at++) {
        int64_t constant = constant_added_to_rdi(code + at, size - at);
        if (constant > 0) {
            *offset_ret = (uint64_t)constant;
            return true;
        }
    }
    return false;
}

/** Find `lea index(%rip), %rdi; call __tls_get_addr`. Returns the offset past it, or 0. */
static size_t decode_tls_call(const unsigned char *code, size_t size, uint64_t address,
                              uint64_t *index_ret)
{
    static const unsigned char lea[] = {REX_W, OP_LEA, 0x3d};
    static const unsigned char padding[] = {0x66, 0x66, REX_W};
    const size_t lea_length = 7, call_length = 5;
    const unsigned char *found = memmem(code, size, lea, sizeof(lea));
    if (!found || size - (size_t)(found - code) < lea_length + sizeof(padding) + call_length)
        return 0;
    size_t at = (size_t)(found - code) + lea_length;
    *index_ret = address + at + (uint64_t)(int64_t)int32_at(found + sizeof(lea));
    if (memcmp(code + at, padding, sizeof(padding)) == 0)
        at += sizeof(padding);
    return code[at] == OP_CALL ? at + call_length : 0;
}

/** Match, in any order, the sum `pointer - limit + bytes + large` of four words in a row. */
static bool decode_context_sum(const unsigned char *code, size_t size, unsigned base,
                               uint64_t *offset_ret)
{
    struct memory_instruction terms[4];
    int64_t first = INT64_MAX;
    for (size_t i = 0, at = 0; i < ARRAY_SIZE(terms); at += terms[i++].length) {
        if (!decode_memory_instruction(code + at, size - at, &terms[i]) || terms[i].base != base)
            return false;
        first = MIN(first, terms[i].displacement);
    }
    unsigned seen = 0;
    for (size_t i = 0; i < ARRAY_SIZE(terms); i++) {
        int64_t offset = terms[i].displacement - first;
        unsigned expected = i == 0 ? OP_MOV : offset == 8 ? OP_SUB : OP_ADD;
        if (offset % 8 || offset > 24 || terms[i].opcode != expected || (i == 0 && offset == 8))
            return false;
        seen |= 1U << offset / 8;
    }
    *offset_ret = (uint64_t)first;
    return first >= 0 && seen == 0xf;
}

static bool decode_context_access(const unsigned char *code, size_t size, uint64_t address,
                                  struct context_access *access_ret)
{
    size_t at = decode_tls_call(code, size, address, &access_ret->tls_index);
    struct memory_instruction load;
    if (!at || !decode_memory_instruction(code + at, size - at, &load) || load.opcode != OP_MOV ||
        load.base != RAX)
        return false;
    access_ret->thread_offset = load.displacement;
    at += load.length;
    return decode_context_sum(code + at, size - at, load.target, &access_ret->context_offset);
}

/** Match `%fs:distance`, or `%fs:(%register)` right after that register was given the distance. */
static bool decode_variable_access(const unsigned char *code, size_t size, uint64_t address,
                                   struct variable_access *access_ret)
{
    int holder = X86_NO_REGISTER;
    struct x86_instruction now;
    for (size_t at = 0; at < size && x86_decode(code + at, size - at, &now); at += now.length) {
        bool is_plain = now.map == X86_MAP_PRIMARY && now.wide;
        if (code[at] == PREFIX_FS) {
            if (!is_plain || (now.opcode != OP_MOV && now.opcode != OP_STORE))
                return false;
            if (now.base != X86_NO_REGISTER)
                return now.base == holder && !now.displacement;
            *access_ret = (struct variable_access){.offset = now.displacement};
            return is_static_offset(now.displacement);
        }
        holder = X86_NO_REGISTER;
        if (is_plain && now.opcode == OP_MOV_IMMEDIATE) {
            holder = now.rm;
            *access_ret = (struct variable_access){.offset = now.immediate};
        } else if (is_plain && now.opcode == OP_MOV && now.base == X86_RIP) {
            holder = now.reg;
            *access_ret = (struct variable_access){.offset_address = address + at + now.length +
                                                                     now.displacement};
        }
    }
    return false;
}

const struct tls_layout x86_64_tls = {
    .classify_relocation = classify_relocation,
    .program_block_offset = program_block_offset,
    .is_static_offset = is_static_offset,
    .is_static_descriptor = is_static_descriptor,
    .decode_field_address = decode_field_address,
    .decode_context_access = decode_context_access,
    .decode_variable_access = decode_variable_access,
};
