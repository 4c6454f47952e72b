#include "runtime/hotspot/x86_64.h"

#include "arch/x86_64/decode.h"
#include "runtime/hotspot/x86_64_shape.h"

#define REX 0x40
#define REX_WIDE 0x48
#define REX_HIGH_BASE 0x01
#define POP 0x58
#define LOAD 0x8b
#define INTO_RSP 0xe0 /* the operands of a load, less the source */
#define TEST 0x85
#define LEAVE 0xc9

#define TAKE_RETURN_ADDRESS "\x58\x4c\x8d\x74\xcc\xf8" /* pop %rax; lea -8(%rsp,%rcx,8), %r14 */
#define BUILD_FRAME "\x50\x55\x48\x8b\xec"             /* push %rax; push %rbp; mov %rsp, %rbp */
#define SAVE_SP_AFTER_POP "\x58\x4c\x8b\xec"           /* pop %rax; mov %rsp, %r13 */
#define SAVE_SP_BEFORE_POP "\x4c\x8d\x6c\x24\x08"      /* lea 8(%rsp), %r13 */
#define ENTER_INTERPRETER "\xff\xe1"                   /* jmp *%rcx */

#define MAX_LEAVE_DISTANCE 12
#define MAX_EXIT_INSTRUCTIONS 16
#define MAX_ADAPTER_BYTES 512

#define FIND(bytes, size, idiom) ((const uint8_t *)memmem(bytes, size, idiom, sizeof(idiom) - 1))

/** Add the gap from the end of @gap, which it then becomes, up to @end. */
static void extend(hotspot_gaps *gaps, struct hotspot_gap *gap, uint64_t end,
                   uint8_t return_register)
{
    gap->start = gap->end;
    gap->end = end;
    gap->return_register = return_register;
    if (gap->start < end && (!gaps->count || gaps->items[gaps->count - 1].end <= gap->start))
        VEC_PUSH(gaps, *gap);
}

/** The return address is taken off the stack while room is made for the locals. */
static bool find_entry(const uint8_t *bytes, size_t size, uint64_t address, hotspot_gaps *gaps)
{
    const uint8_t *take = FIND(bytes, size, TAKE_RETURN_ADDRESS);
    const uint8_t *build = take ? FIND(take, bytes + size - take, BUILD_FRAME) : NULL;
    if (!build)
        return false;
    struct hotspot_gap gap = {
        .end = address, .sp_register = HOTSPOT_CALLER_SP_REGISTER, .has_method = true};
    uint64_t push = address + (build - bytes);
    extend(gaps, &gap, address + (take - bytes) + 1, HOTSPOT_ON_STACK);
    extend(gaps, &gap, push + sizeof(BUILD_FRAME) - 1, HOTSPOT_RETURN_REGISTER);
    return true;
}

/** Where the code from @at first calls, jumps or returns: the end of that instruction. */
static size_t end_of_run(const uint8_t *bytes, size_t size, size_t at)
{
    struct code_instruction instruction;
    for (int i = 0; i < MAX_EXIT_INSTRUCTIONS && at < size; i++) {
        if (!code_arch.describe(bytes + at, size - at, &instruction))
            break;
        if (instruction.flow == CODE_CALLS)
            return at + 1;
        at += instruction.length;
        if (instruction.flow != CODE_GOES_ON && instruction.flow != CODE_BRANCHES)
            break;
    }
    return at;
}

/** The end of the `leave` that comes at most one instruction before @pop, or else @pop. */
static size_t after_leave(const uint8_t *bytes, size_t pop)
{
    struct code_instruction between;
    for (size_t at = pop; at && pop - at < MAX_LEAVE_DISTANCE; at--) {
        if (bytes[at - 1] == LEAVE &&
            (at == pop ||
             (code_arch.describe(bytes + at, pop - at, &between) && between.length == pop - at)))
            return at;
    }
    return pop;
}

/** A frame ends with: leave; pop the return address; load rsp from another register. */
static void find_exits(const uint8_t *bytes, size_t size, uint64_t address, hotspot_gaps *gaps)
{
    for (size_t at = 1; at + 3 < size; at++) {
        const uint8_t *load = bytes + at + 1;
        if ((bytes[at] & ~7) != POP || (load[0] & ~REX_HIGH_BASE) != REX_WIDE || load[1] != LOAD ||
            (load[2] & ~7) != INTO_RSP)
            continue;
        bool is_high = bytes[at - 1] == (REX | REX_HIGH_BASE);
        struct hotspot_gap gap = {
            .end = address + after_leave(bytes, at - is_high),
            .sp_register = x86_dwarf_number((load[0] & REX_HIGH_BASE) << 3 | (load[2] & 7))};
        extend(gaps, &gap, address + at + 1, HOTSPOT_ON_STACK);
        extend(gaps, &gap, address + end_of_run(bytes, size, at + 1),
               x86_dwarf_number(is_high << 3 | (bytes[at] & 7)));
    }
}

static void find_gaps(const struct hotspot_codelet *codelet, hotspot_gaps *gaps)
{
    const uint8_t *bytes = codelet->bytes;
    size_t size = codelet->size;
    uint64_t address = codelet->address;
    /* A few methods, such as Math.sqrt, have an entry that does their work without a frame. */
    if (codelet->is_method_entry && !find_entry(bytes, size, address, gaps)) {
        struct hotspot_gap gap = {.end = address, .sp_register = HOTSPOT_CALLER_SP_REGISTER};
        extend(gaps, &gap, address + size, HOTSPOT_ON_STACK);
        return;
    }
    find_exits(bytes, size, address, gaps);
}

bool hotspot_adapter_has_moved_sp(struct hotspot_code *code, uint64_t pc)
{
    uint8_t before[MAX_ADAPTER_BYTES];
    size_t size = MIN(sizeof(before), pc - code->blob->code);
    size = hotspot_code_read(code, pc - size, before, size);
    const uint8_t *start = before, *end = before + size;
    for (const uint8_t *jump; (jump = FIND(start, end - start, ENTER_INTERPRETER));)
        start = jump + 1;
    return FIND(start, end - start, SAVE_SP_AFTER_POP) ||
           FIND(start, end - start, SAVE_SP_BEFORE_POP);
}

static bool is_poll(struct hotspot_code *code, uint64_t pc)
{
    uint8_t bytes[3] = {0};
    hotspot_code_read(code, pc, bytes, sizeof(bytes));
    const uint8_t *opcode = bytes + ((bytes[0] & 0xf0) == REX);
    bool reads_memory = opcode[1] >> 6 != 3;
    return opcode[0] == TEST && reads_memory;
}

static int bytecode_slot(int version)
{
    return version == 8 ? -56 : -64;
}

static struct hotspot_shape shape_of_method(const struct hotspot_nmethod *nmethod, uint64_t pc,
                                            bool is_return)
{
    (void)is_return;
    struct hotspot_shape shape = {0};
    shape.is_known = hotspot_frame_at(nmethod, pc, &shape.layout);
    shape.is_partial =
        shape.is_known && (uint32_t)shape.layout.cfa_offset < nmethod->blob.frame_bytes;
    shape.is_empty = shape.is_known && shape.layout.cfa_offset == HOTSPOT_WORD;
    return shape;
}

static struct hotspot_shape shape_of_stub(struct hotspot_code *code, uint64_t pc, bool is_return,
                                          int version)
{
    (void)version;
    struct code_reader reader = {hotspot_code_read, code};
    struct hotspot_shape shape = {0};
    if (code->blob->kind != HOTSPOT_ADAPTERS)
        shape.is_known = code_arch.trace_to_return(&reader, pc, is_return, &shape.layout);
    return shape;
}

const struct hotspot_machine hotspot_machine = {
    .versions = {8, 11, 17, 21, 25},
    .method_register = HOTSPOT_METHOD_REGISTER,
    .bytecode_register = HOTSPOT_BYTECODE_REGISTER,
    .bytecode_slot = bytecode_slot,
    .find_gaps = find_gaps,
    .is_poll = is_poll,
    .shape_of_method = shape_of_method,
    .shape_of_stub = shape_of_stub,
};
