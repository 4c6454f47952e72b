#include "arch/tls.h"

#include <string.h>

#include "arch/aarch64/decode.h"

#define GAP_BYTES 16 /* from the thread pointer to the first variable */
#define MAX_STATIC_TLS_BYTES (UINT64_C(1) << 32)

#define LOAD_ARGUMENT 0xf9400400U /* ldr x0, [x0, #8] */
#define RETURN 0xd65f03c0U
#define AWAIT_DESCRIPTOR 0xc8dffc1fU /* ldar xzr, [x0], where glibc before 2.27 binds lazily */

static enum relocation_kind classify_relocation(uint32_t type)
{
    switch (type) {
    case R_AARCH64_RELATIVE:
        return RELOCATION_RELATIVE;
    case R_AARCH64_TLS_TPREL:
        return RELOCATION_TLS_OFFSET;
    case R_AARCH64_TLS_DTPMOD:
        return RELOCATION_TLS_MODULE;
    case R_AARCH64_TLSDESC:
        return RELOCATION_TLS_DESCRIPTOR;
    default:
        return RELOCATION_OTHER;
    }
}

/* The block lies right after the gap, and is as far off its alignment as in the file. */
static int64_t program_block_offset(uint64_t address, uint64_t size, uint64_t alignment)
{
    (void)size;
    uint64_t padding = alignment > 1 ? (address - GAP_BYTES) & (alignment - 1) : 0;
    return (int64_t)(GAP_BYTES + padding);
}

static bool is_static_offset(uint64_t value)
{
    return value >= GAP_BYTES && value < MAX_STATIC_TLS_BYTES;
}

/*
 * The argument cannot tell: the heap of a program with a fixed address is as low as a distance can
 * be large. The function does, since for a distance it only returns that argument.
 */
static bool is_static_descriptor(const struct memory_reader *memory, const uint64_t words[static 2])
{
    uint32_t code[3];
    if (!is_static_offset(words[1]) || !memory_reader_read(memory, words[0], code, sizeof(code)))
        return false;
    size_t first = code[0] == A64_BTI_C || code[0] == A64_NOP || code[0] == AWAIT_DESCRIPTOR;
    return code[first] == LOAD_ARGUMENT && code[first + 1] == RETURN;
}

/* Compilers often move the argument to another register first. */
static bool decode_field_address(const unsigned char *code, size_t size, uint64_t *offset_ret)
{
    uint64_t holders = 1; /* bit N: register N has the argument */
    for (size_t at = 0; at + A64_LENGTH <= size && holders; at += A64_LENGTH) {
        uint32_t word;
        memcpy(&word, code + at, sizeof(word));
        struct a64_instruction now = a64_decode(word, at);
        if (a64_changes_flow(&now) && now.operation != A64_BRANCH)
            return false;
        bool is_from_argument = now.operation == A64_ADD && holders >> now.base & 1;
        if (is_from_argument && now.immediate > 0) {
            *offset_ret = (uint64_t)now.immediate;
            return true;
        }
        holders &= ~(uint64_t)now.writes;
        if (is_from_argument && !now.immediate && now.target != A64_NONE)
            holders |= UINT64_C(1) << now.target;
    }
    return false;
}

const struct tls_layout aarch64_tls = {
    .classify_relocation = classify_relocation,
    .program_block_offset = program_block_offset,
    .is_static_offset = is_static_offset,
    .is_static_descriptor = is_static_descriptor,
    .decode_field_address = decode_field_address,
};
