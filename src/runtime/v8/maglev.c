#include "runtime/v8/maglev.h"

#include "util/bytes.h"

enum {
    FIRST_BUILTIN_FRAME = 2, /* the opcodes before it begin an interpreted frame */
    FIRST_INTERNAL_FRAME = 4,
    BEGIN_WITHOUT_FEEDBACK = 14,
    BEGIN_WITH_FEEDBACK = 15,
    MATCH_PREVIOUS = 44, /* so many instructions are as in an earlier translation */
    OPCODES,             /* a greater byte is the same, with this added to its operand */
};

static const uint8_t operand_counts[OPCODES] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                                3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                                1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

#define MAX_OPERANDS 6
#define FRAME_FUNCTION_OPERAND 1
#define BEGIN_DISTANCE_OPERAND 0 /* back to the translation that this one matches in part */
#define BEGIN_FRAMES_OPERAND 2

/** A number of from 0 to 7 bytes. */
static uint64_t read_field(struct bytes *bytes, size_t size)
{
    return size ? bytes_unsigned(bytes, size) : 0;
}

bool v8_safepoints_find(const void *table, size_t size, uint32_t offset, int32_t *exit_ret)
{
    struct bytes bytes = bytes_from(table, size, sizeof(uint32_t));
    uint32_t count = bytes_unsigned(&bytes, sizeof(uint32_t));
    uint32_t form = bytes_unsigned(&bytes, sizeof(uint32_t));
    bytes_skip(&bytes, sizeof(uint32_t));
    bool has_exits = form & 1;
    size_t registers_size = form >> 1 & 7, offset_size = form >> 4 & 7, exit_size = form >> 7 & 7;

    *exit_ret = V8_NO_EXIT;
    for (; has_exits && count && !bytes.overrun; count--) {
        uint64_t return_offset = read_field(&bytes, offset_size);
        /* These two are stored plus 1, so that 0 can mean none. */
        uint64_t exit = read_field(&bytes, exit_size) - 1;
        uint64_t exit_offset = read_field(&bytes, offset_size) - 1;
        bytes_skip(&bytes, 1 + registers_size);
        if (offset == return_offset || offset == exit_offset) {
            *exit_ret = exit <= INT32_MAX ? (int32_t)exit : V8_NO_EXIT;
            break;
        }
    }
    return !bytes.overrun;
}

struct instruction {
    unsigned opcode;
    uint64_t operands[MAX_OPERANDS]; /* a signed one has its sign in the lowest bit */
};

static struct instruction read_instruction(struct bytes *bytes)
{
    struct instruction instruction = {.opcode = bytes_unsigned(bytes, 1)};
    if (instruction.opcode >= OPCODES)
        return (struct instruction){MATCH_PREVIOUS, {instruction.opcode - OPCODES}};
    for (size_t i = 0; i < operand_counts[instruction.opcode]; i++)
        instruction.operands[i] = bytes_varint(bytes);
    return instruction;
}

static bool is_begin(const struct instruction *instruction)
{
    return instruction->opcode == BEGIN_WITH_FEEDBACK ||
           instruction->opcode == BEGIN_WITHOUT_FEEDBACK;
}

struct translation {
    struct bytes own, earlier;
    uint64_t matching; /* instructions yet to be taken from the earlier one */
    uint64_t skipped;  /* own instructions that the earlier one has yet to catch up with */
};

static struct instruction next_instruction(struct translation *translation)
{
    if (!translation->matching) {
        struct instruction instruction = read_instruction(&translation->own);
        if (instruction.opcode != MATCH_PREVIOUS || !instruction.operands[0]) {
            translation->skipped++;
            return instruction;
        }
        translation->matching = instruction.operands[0];
    }
    for (; translation->skipped; translation->skipped--)
        read_instruction(&translation->earlier);
    translation->matching--;
    return read_instruction(&translation->earlier);
}

size_t v8_translation_read(const void *table, size_t size, uint32_t start, uint32_t *literals,
                           size_t limit)
{
    struct translation translation = {.own = bytes_from(table, size, start), .skipped = 1};
    struct instruction begin = read_instruction(&translation.own);
    uint64_t distance = begin.operands[BEGIN_DISTANCE_OPERAND];
    if (!is_begin(&begin) || distance > start)
        return 0;
    translation.earlier = bytes_from(table, size, start - distance);
    size_t count = 0;
    for (uint64_t frames = begin.operands[BEGIN_FRAMES_OPERAND] >> 1; frames;) {
        struct instruction instruction = next_instruction(&translation);
        if (translation.own.overrun || translation.earlier.overrun || is_begin(&instruction) ||
            instruction.opcode == MATCH_PREVIOUS)
            return 0;
        frames -= instruction.opcode < FIRST_INTERNAL_FRAME;
        if (instruction.opcode >= FIRST_BUILTIN_FRAME)
            continue;
        if (count == limit)
            return 0;
        literals[count++] = instruction.operands[FRAME_FUNCTION_OPERAND] >> 1;
    }
    return count;
}
