/* The unwind codes of Windows on x86-64, which .NET uses on Linux too, with one addition. */
#include "runtime/dotnet/unwind.h"

#include "elf/file.h"
#include "util/bytes.h"
#include "util/macros.h"

#define WORD 8
#define INFO_VERSION_MASK 7
#define INFO_CHAINED 0x20
#define SLOT_BYTES 2
#define FRAME_OFFSET_UNIT 16
#define MAX_FRAME_BYTES (INT64_C(1) << 30)
#define MAX_EPILOGUE_BYTES 32

/* push %rax, and then each register that a call preserves. No compiler would begin so. */
#define HIJACK_PROLOGUE "\x50\x55\x53\x41\x57\x41\x56\x41\x55\x41\x54"
#define MAX_RUNTIME_CODE_BYTES (32 * MIB)

enum operation {
    PUSH = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME = 3,
    SAVE = 4,
    SAVE_FAR = 5,
    SET_FRAME_LARGE = 11,
};

enum {
    REX_B = 0x41,
    REX_W = 0x48,
    POP = 0x58,
    RETURN = 0xc3,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    INDIRECT = 0xff,
    INDIRECT_JUMP = 4,    /* in the middle of the next byte */
    JUMP_VIA_SLOT = 0x25, /* the whole of that byte */
};

/** By the numbers that instructions and unwind codes have for them. */
static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

struct info {
    uint8_t version_and_flags, prologue_size, slot_count;
    uint8_t frame; /* its register, and above that its distance from the stack pointer */
};

/** A frame while it is undone. All its offsets are from the stack pointer. */
struct undoing {
    int64_t size;
    bool has_frame_register;
    int64_t frame_offset;
    uint32_t saved;
    int64_t slots[ARRAY_SIZE(dwarf_numbers)];
};

static void note_saved(struct undoing *frame, unsigned number, int64_t offset)
{
    frame->saved |= 1U << number;
    frame->slots[number] = offset;
}

static void undo_push(struct undoing *frame, unsigned number)
{
    note_saved(frame, number, frame->size);
    frame->size += WORD;
}

static bool finish(const struct undoing *frame, unsigned frame_register,
                   struct frame_layout *layout_ret)
{
    int64_t cfa = frame->size + WORD, cfa_offset = cfa - frame->frame_offset;
    if (cfa > MAX_FRAME_BYTES || cfa_offset < WORD)
        return false;
    *layout_ret = code_arch.entry_layout;
    layout_ret->cfa_offset = (int32_t)cfa_offset;
    if (frame->has_frame_register)
        layout_ret->cfa_register = dwarf_numbers[frame_register];
    for (size_t i = 0; i < ARRAY_SIZE(dwarf_numbers); i++) {
        unsigned number = dwarf_numbers[i];
        if (frame->saved >> i & 1 && code_arch.callee_saved >> number & 1 &&
            !frame_layout_save(layout_ret, number, frame->slots[i] - cfa))
            layout_ret->kept &= ~(1U << number);
    }
    return true;
}

/** Take the operand of @operation from @codes. -1 for an operation that .NET has no use for. */
static int64_t read_operand(struct bytes *codes, enum operation operation, int64_t detail,
                            const struct info *info)
{
    switch (operation) {
    case PUSH:
        return 0;
    case ALLOCATE_SMALL:
        return (detail + 1) * WORD;
    case ALLOCATE_LARGE:
        return (int64_t)(detail ? bytes_unsigned(codes, 4) : bytes_unsigned(codes, 2) * WORD);
    case SET_FRAME:
        return (int64_t)(info->frame >> 4) * FRAME_OFFSET_UNIT;
    case SET_FRAME_LARGE:
        return (int64_t)bytes_unsigned(codes, 4) * FRAME_OFFSET_UNIT;
    case SAVE:
        return (int64_t)bytes_unsigned(codes, 2) * WORD;
    case SAVE_FAR:
        return (int64_t)bytes_unsigned(codes, 4);
    default:
        return -1;
    }
}

bool dotnet_unwind_decode(const struct code_reader *memory, uint64_t address, uint64_t offset,
                          struct frame_layout *layout_ret)
{
    struct info info;
    uint8_t slots[UINT8_MAX * SLOT_BYTES];
    if (memory->read(memory->source, address, &info, sizeof(info)) != sizeof(info) ||
        (info.version_and_flags & (INFO_VERSION_MASK | INFO_CHAINED)) != 1)
        return false;
    size_t size = (size_t)info.slot_count * SLOT_BYTES;
    if (memory->read(memory->source, address + sizeof(info), slots, size) != size)
        return false;

    /*
     * The codes undo the prologue from its end. Those of a method that has replaced another on the
     * stack go on to undo that one's frame too, and these hold from its first instruction.
     */
    struct undoing frame = {0};
    struct bytes codes = bytes_from(slots, size, 0);
    while (codes.at < codes.end) {
        uint64_t done_at = bytes_unsigned(&codes, 1), code = bytes_unsigned(&codes, 1);
        enum operation operation = code & 15;
        unsigned detail = code >> 4;
        int64_t operand = read_operand(&codes, operation, detail, &info);
        if (operand < 0 || codes.overrun)
            return false;
        if (done_at > offset)
            continue;
        if (operation == PUSH) {
            undo_push(&frame, detail);
        } else if (operation == SAVE || operation == SAVE_FAR) {
            note_saved(&frame, detail, operand);
        } else if (operation == SET_FRAME || operation == SET_FRAME_LARGE) {
            frame.has_frame_register = true;
            frame.frame_offset = frame.size + operand;
        } else {
            frame.size += operand;
        }
    }
    return finish(&frame, info.frame & 15, layout_ret);
}

/** Whether the next instruction of @code, which ends @distance into @size bytes, leaves those. */
static bool leaves_function(struct bytes code, uint64_t distance, uint64_t size)
{
    uint64_t opcode = bytes_unsigned(&code, 1);
    if (opcode == JUMP || opcode == SHORT_JUMP) {
        int64_t jump = bytes_signed(&code, opcode == JUMP ? 4 : 1);
        uint64_t target = distance - (code.end - code.at) + jump;
        return !code.overrun && (target == 0 || target >= size);
    }
    /* A needless prefix tells a tail call through a register from a switch. */
    if ((opcode & ~7U) == REX_W)
        return bytes_unsigned(&code, 1) == INDIRECT &&
               (bytes_unsigned(&code, 1) >> 3 & 7) == INDIRECT_JUMP;
    return opcode == RETURN || (opcode == INDIRECT && bytes_unsigned(&code, 1) == JUMP_VIA_SLOT);
}

bool dotnet_unwind_epilogue(const struct code_reader *memory, uint64_t address, uint64_t start,
                            uint64_t end, struct frame_layout *layout_ret)
{
    uint8_t bytes[MAX_EPILOGUE_BYTES];
    size_t size = memory->read(memory->source, address, bytes, MIN(sizeof(bytes), end - address));
    struct undoing frame = {0};
    struct bytes code = bytes_from(bytes, size, 0);
    for (;;) {
        struct bytes after = code;
        uint64_t opcode = bytes_unsigned(&after, 1), high = opcode == REX_B ? 8 : 0;
        if (high)
            opcode = bytes_unsigned(&after, 1);
        if ((opcode & ~7U) != POP)
            break;
        undo_push(&frame, high + (opcode & 7));
        code = after;
    }
    /* Nothing but an epilogue pops. */
    return (frame.size || leaves_function(code, address - start + size, end - start)) &&
           finish(&frame, 0, layout_ret);
}

uint64_t dotnet_unwind_find_hijack(struct image *image)
{
    size_t count;
    const GElf_Phdr *segments = image_segments(image, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        size_t size = MIN(segment->p_filesz, MAX_RUNTIME_CODE_BYTES);
        AUTO_FREE char *code = elf_file_load(image_file(image), segment->p_offset, size);
        const char *found =
            code ? memmem(code, size, HIJACK_PROLOGUE, strlen(HIJACK_PROLOGUE)) : NULL;
        if (found)
            return segment->p_vaddr + (found - code);
    }
    return 0;
}

bool dotnet_unwind_hijack(struct image *image, uint64_t entry, uint64_t address,
                          struct frame_layout *layout_ret)
{
    struct code_reader code = image_code(image);
    struct entry_trace trace;
    if (!code_arch.trace_from_entry(&code, entry, address, &trace) || !trace.has_layout ||
        trace.layout.cfa_offset <= WORD)
        return false;
    *layout_ret = trace.layout;
    layout_ret->cfa_offset -= WORD;
    /* It changes none of the registers that it saves. */
    layout_ret->saved_count = 0;
    layout_ret->kept = code_arch.callee_saved;
    return true;
}
