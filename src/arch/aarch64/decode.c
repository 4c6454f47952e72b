#include "arch/aarch64/decode.h"

static uint32_t field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (field(word, lowest, count) ^ sign) - sign;
}

/** A register field in which 31 is the zero register. Elsewhere it is the stack pointer. */
static uint8_t general(uint32_t word, unsigned lowest)
{
    uint32_t number = field(word, lowest, 5);
    return number == A64_SP ? A64_NONE : number;
}

static uint32_t bit_of(unsigned number)
{
    return number == A64_NONE ? 0 : 1U << number;
}

static struct a64_instruction other(uint32_t writes)
{
    return (struct a64_instruction){A64_OTHER, A64_NONE, A64_NONE, A64_NONE, .writes = writes};
}

static struct a64_instruction sets(enum a64_operation operation, uint8_t target, uint8_t base,
                                   int64_t immediate)
{
    if (target == A64_NONE)
        return other(0);
    return (struct a64_instruction){
        operation, target, A64_NONE, base, .immediate = immediate, .writes = bit_of(target)};
}

static struct a64_instruction decode_wide_move(uint32_t word)
{
    unsigned kind = field(word, 29, 2), shift = 16 * field(word, 21, 2);
    uint64_t value = (uint64_t)field(word, 5, 16) << shift;
    if (kind == 3) {
        struct a64_instruction insert =
            sets(A64_INSERT, general(word, 0), A64_NONE, (int64_t)value);
        insert.shift = shift;
        return insert;
    }
    value = kind == 0 ? ~value : value;
    return sets(A64_CONSTANT, general(word, 0), A64_NONE,
                word >> 31 ? (int64_t)value : (uint32_t)value);
}

static struct a64_instruction decode_with_immediate(uint32_t word, uint64_t address)
{
    unsigned group = field(word, 23, 3);
    bool is_wide = word >> 31;
    if (group < 2) {
        uint64_t distance = (uint64_t)signed_field(word, 5, 19) << 2 | field(word, 29, 2);
        uint64_t result = is_wide ? (address & ~UINT64_C(0xfff)) + (distance << 12) /* adrp */
                                  : address + distance;
        return sets(A64_ADDRESS, general(word, 0), A64_NONE, (int64_t)result);
    }
    if (group == 5)
        return decode_wide_move(word);
    bool may_set_sp = group == 4 ? field(word, 29, 2) != 3 : group < 4 && !field(word, 29, 1);
    uint8_t target = may_set_sp ? field(word, 0, 5) : general(word, 0);
    if (group != 2 || !is_wide)
        return other(bit_of(target));
    int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
    return sets(A64_ADD, target, field(word, 5, 5), field(word, 30, 1) ? -amount : amount);
}

static struct a64_instruction decode_with_registers(uint32_t word)
{
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
        return general(word, 16) == A64_NONE ? sets(A64_CONSTANT, general(word, 0), A64_NONE, 0)
                                             : sets(word >> 31 ? A64_ADD : A64_NARROW,
                                                    general(word, 0), general(word, 16), 0);
    if ((word & 0x1fe00000) == 0x1a400000) /* ccmp and ccmn */
        return other(0);
    if ((word & 0xffff8000) == 0xdac10000) /* sign, authenticate or strip a pointer */
        return other(0);
    if ((word & 0x3fe00000) != 0x0b200000)
        return other(bit_of(general(word, 0)));

    /* The extended forms of add and sub, which alone can set the stack pointer. */
    if (!(word >> 31) || field(word, 13, 2) != 3 || general(word, 16) == A64_NONE)
        return other(bit_of(field(word, 0, 5)));
    int64_t factor = INT64_C(1) << field(word, 10, 3);
    struct a64_instruction sum = sets(A64_ADD_REGISTER, field(word, 0, 5), field(word, 5, 5),
                                      field(word, 30, 1) ? -factor : factor);
    sum.second = general(word, 16);
    return sum;
}

static struct a64_instruction goes(enum a64_operation operation, uint8_t base, uint64_t target)
{
    return (struct a64_instruction){operation,
                                    A64_NONE,
                                    A64_NONE,
                                    base,
                                    .immediate = (int64_t)target,
                                    .writes = operation == A64_CALL ? bit_of(A64_LR) : 0};
}

static struct a64_instruction decode_through_register(uint32_t word)
{
    static const enum a64_operation operations[] = {A64_JUMP, A64_CALL, A64_RETURN};
    unsigned kind = field(word, 21, 3);
    /* retaa and retab name no register. */
    uint8_t base = kind == 2 && field(word, 11, 1) ? A64_LR : general(word, 5);
    return kind > 2 || base == A64_NONE ? goes(A64_TRAP, A64_NONE, 0)
                                        : goes(operations[kind], base, 0);
}

static struct a64_instruction decode_control(uint32_t word, uint64_t address)
{
    if ((word & 0x7c000000) == 0x14000000)
        return goes(word >> 31 ? A64_CALL : A64_JUMP, A64_NONE,
                    address + A64_LENGTH * signed_field(word, 0, 26));
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
        return goes(A64_BRANCH, A64_NONE, address + A64_LENGTH * signed_field(word, 5, 19));
    if ((word & 0x7e000000) == 0x36000000)
        return goes(A64_BRANCH, A64_NONE, address + A64_LENGTH * signed_field(word, 5, 14));
    if ((word & 0xfe000000) == 0xd6000000)
        return decode_through_register(word);
    if ((word & 0xffe0001f) == A64_SVC)
        return other(bit_of(0));
    if ((word & 0xffc00000) == 0xd5000000) /* hints, barriers and system registers */
        return other(field(word, 21, 1) ? bit_of(general(word, 0)) : 0);
    return goes(A64_TRAP, A64_NONE, 0);
}

/** @indexing is as a single transfer encodes it: 1 steps the base after the access, and 3 before.
 */
static struct a64_instruction transfer(uint32_t word, bool loads, int64_t offset, unsigned indexing)
{
    uint8_t base = field(word, 5, 5);
    return (struct a64_instruction){loads ? A64_LOAD : A64_STORE,
                                    A64_NONE,
                                    A64_NONE,
                                    base,
                                    .step = indexing & 1 ? (int32_t)offset : 0,
                                    .immediate = indexing == 1 ? 0 : offset,
                                    .writes = indexing & 1 ? bit_of(base) : 0};
}

static struct a64_instruction decode_pair(uint32_t word)
{
    unsigned size = field(word, 30, 2);
    bool is_vector = field(word, 26, 1), loads = field(word, 22, 1);
    unsigned scale = is_vector ? 2 + size : size == 2 ? 3 : size == 1 && !loads ? 4 : 2;
    struct a64_instruction pair =
        transfer(word, loads, signed_field(word, 15, 7) * (1 << scale), field(word, 23, 2));
    if (!is_vector && loads)
        pair.writes |= bit_of(general(word, 0)) | bit_of(general(word, 10));
    if (!is_vector && size == 2) {
        pair.target = general(word, 0);
        pair.second = general(word, 10);
    }
    return pair;
}

static struct a64_instruction decode_single(uint32_t word)
{
    unsigned size = field(word, 30, 2), kind = field(word, 22, 2), form = field(word, 10, 2);
    bool is_vector = field(word, 26, 1), is_scaled = field(word, 24, 1);
    bool is_prefetch = !is_vector && size == 3 && kind == 2;
    bool loads = is_vector ? kind & 1 : kind;
    uint32_t loaded = is_vector || is_prefetch ? 0 : bit_of(general(word, 0));
    if (!is_scaled && field(word, 21, 1)) {
        if (form == 2) /* indexed by a register */
            return other(loads ? loaded : 0);
        /* Atomic, or through a signed pointer. */
        return other(bit_of(general(word, 0)) | (form == 3 ? bit_of(field(word, 5, 5)) : 0));
    }
    unsigned scale = is_vector && kind & 2 ? 4 : size;
    struct a64_instruction single =
        is_scaled ? transfer(word, loads, (int64_t)field(word, 10, 12) << scale, 0)
                  : transfer(word, loads, signed_field(word, 12, 9), form);
    single.writes |= loads ? loaded : 0;
    if (!is_vector && size == 3 && !is_prefetch)
        single.target = general(word, 0);
    return single;
}

/** ld1 and its kin, with which hand-written code spills vectors. */
static struct a64_instruction decode_structures(uint32_t word)
{
    static const uint8_t counts[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    if (!field(word, 23, 1))
        return other(0);
    if (field(word, 24, 1) || general(word, 16) != A64_NONE)
        return other(bit_of(field(word, 5, 5)));
    return transfer(word, field(word, 22, 1),
                    counts[field(word, 12, 4)] << (3 + field(word, 30, 1)), 1);
}

static struct a64_instruction decode_memory(uint32_t word)
{
    bool is_vector = field(word, 26, 1);
    switch (field(word, 28, 2)) {
    case 3:
        return decode_single(word);
    case 2:
        return decode_pair(word);
    case 1: /* literals, and rarer kinds */
        return other(is_vector ? 0 : bit_of(general(word, 0)));
    default:
        if (is_vector)
            return decode_structures(word);
        /* Exclusive or ordered. A field that the instruction does not use holds 31. */
        return other(
            bit_of(general(word, 16)) |
            (field(word, 22, 1) ? bit_of(general(word, 0)) | bit_of(general(word, 10)) : 0));
    }
}

static struct a64_instruction decode_vector(uint32_t word)
{
    /* From a float: opcodes 2, 3 and 7 go the other way. */
    bool converts = (word & 0x5f000000) == 0x1e000000 &&
                    (!field(word, 21, 1) || !field(word, 10, 6)) &&
                    !(0x8c >> field(word, 16, 3) & 1);
    bool extracts = (word & 0xbfe0ec00) == 0x0e002c00; /* smov and umov */
    return other(converts || extracts ? bit_of(general(word, 0)) : 0);
}

static struct a64_instruction decode_scalable(uint32_t word)
{
    if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl */
        return other(bit_of(field(word, 0, 5)));
    bool counts = (word & 0xff20e000) == 0x0420e000 || (word & 0xffa0f000) == 0x04a05000;
    return other(counts ? bit_of(general(word, 0)) : 0);
}

struct a64_instruction a64_decode(uint32_t word, uint64_t address)
{
    unsigned group = field(word, 25, 4);
    if ((group & 0xe) == 0x8)
        return decode_with_immediate(word, address);
    if ((group & 0xe) == 0xa)
        return decode_control(word, address);
    if ((group & 0x5) == 0x4)
        return decode_memory(word);
    if ((group & 0x7) == 0x5)
        return decode_with_registers(word);
    if ((group & 0x7) == 0x7)
        return decode_vector(word);
    if (group == 2)
        return decode_scalable(word);
    return group == 0 && word >> 31 ? other(0) : goes(A64_TRAP, A64_NONE, 0);
}
