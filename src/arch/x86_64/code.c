#include "arch/code.h"

#include <string.h>

#include "arch/x86_64/decode.h"
#include "arch/x86_64/trace.h"
#include "util/macros.h"

#define LONGEST_CALL 7
#define LONGEST_SWITCH 1024
#define PLT_ENTRY 16
#define ENDBR64 "\xf3\x0f\x1e\xfa"

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP
};

#define CALLEE_SAVED (1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15)

/** The general registers start 40 bytes into the kernel's ucontext. */
#define CONTEXT_SLOT(index) (40 + 8 * (index))

/** Code that is known by its bytes, in which '?' stands for any. */
struct idiom {
    const char *bytes;
    size_t size;
    enum return_site meaning;
};

#define IDIOM(bytes, meaning)                                                                      \
    {                                                                                              \
        bytes, sizeof(bytes) - 1, meaning                                                          \
    }

static const struct idiom idioms[] = {
    /* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
    IDIOM("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", RETURN_FROM_SIGNAL),
    IDIOM("\xb8\x0f\0\0\0\x0f\x05", RETURN_FROM_SIGNAL),
    /* musl's clone: mov %eax, %edi; xor %eax, %eax; mov $SYS_exit, %al; syscall */
    IDIOM("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", RETURN_ENDS_THREAD),
    /* Boost.Context's finish: xor %rdi, %rdi; call _exit; hlt */
    IDIOM("\x48\x31\xff\xe8????\xf4", RETURN_ENDS_COROUTINE),
};

/** glibc's __start_context: mov %rbx, %rsp. Ordinary code has that too, but only after a call. */
static const struct idiom start_context = IDIOM("\x48\x89\xdc", RETURN_ENDS_COROUTINE);

static bool matches_idiom(const uint8_t *bytes, size_t size, const struct idiom *idiom)
{
    if (size < idiom->size)
        return false;
    for (size_t i = 0; i < idiom->size; i++) {
        if (idiom->bytes[i] != '?' && (uint8_t)idiom->bytes[i] != bytes[i])
            return false;
    }
    return true;
}

/** The length of an indirect call, less any prefix, from the two bytes after its opcode. */
static size_t indirect_call_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return 2;
    size_t length = base == 4 ? 3 : 2;
    if (mode == 0)
        return length + ((base == 4 ? sib & 7 : base) == 5 ? 4 : 0);
    return length + (mode == 1 ? 1 : 4);
}

static bool follows_call(const struct code_reader *code, uint64_t address)
{
    /* One byte more than is read, so that even the shortest call has a SIB byte to ignore. */
    uint8_t before[LONGEST_CALL + 1] = {0};
    size_t size = LONGEST_CALL;
    while (size >= 2 &&
           code->read(code->source, address - size, before + LONGEST_CALL - size, size) != size)
        size--;
    for (size_t length = 2; length <= size; length++) {
        const uint8_t *call = before + LONGEST_CALL - length;
        if (call[0] == 0xe8 && length == 5)
            return true;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 &&
            indirect_call_length(call[1], call[2]) == length)
            return true;
    }
    return false;
}

static enum return_site classify_return(const struct code_reader *code, uint64_t address)
{
    uint8_t bytes[16];
    size_t size = code->read(code->source, address, bytes, sizeof(bytes));
    for (size_t i = 0; i < ARRAY_SIZE(idioms); i++) {
        if (matches_idiom(bytes, size, &idioms[i]))
            return idioms[i].meaning;
    }
    if (follows_call(code, address))
        return RETURN_AFTER_CALL;
    return matches_idiom(bytes, size, &start_context) ? RETURN_ENDS_COROUTINE : RETURN_IMPLAUSIBLE;
}

/** Looks for "mov ANYTHING, %rsp" at every byte, and only in a function as short as a switch. */
static bool may_replace_sp(const struct code_reader *code, uint64_t start, uint64_t end)
{
    uint8_t bytes[LONGEST_SWITCH];
    size_t size =
        end - start > sizeof(bytes) ? 0 : code->read(code->source, start, bytes, end - start);
    for (const uint8_t *at = bytes; at + 3 <= bytes + size; at++) {
        if (((at[0] & 0xfc) == 0x48 && at[1] == 0x8b && (at[2] >> 3 & 7) == X86_RSP) ||
            ((at[0] & 0xf9) == 0x48 && at[1] == 0x89 && (at[2] & 0xc7) == (0xc0 | X86_RSP)))
            return true;
    }
    return false;
}

/** An entry is: [endbr64;] [bnd] jmp *slot(%rip). */
static uint64_t plt_slot(const struct code_reader *code, uint64_t address)
{
    uint8_t bytes[16] = {0};
    code->read(code->source, address, bytes, sizeof(bytes));
    size_t at = memcmp(bytes, ENDBR64, strlen(ENDBR64)) == 0 ? strlen(ENDBR64) : 0;
    at += bytes[at] == 0xf2;
    if (bytes[at] != 0xff || bytes[at + 1] != 0x25)
        return 0;
    int32_t distance;
    memcpy(&distance, bytes + at + 2, sizeof(distance));
    return address + at + 6 + distance;
}

/** Without lazy binding entries are half the size, and only some linkers say so. */
static uint64_t plt_entry_start(const struct code_reader *code, const struct plt_section *section,
                                uint64_t address)
{
    (void)code;
    bool is_short = section->entry_size == PLT_ENTRY / 2 || section->alignment == PLT_ENTRY / 2;
    return address - (address - section->start) % (is_short ? PLT_ENTRY / 2 : PLT_ENTRY);
}

static void visit_operands(const struct code_reader *code, uint64_t start, uint64_t end,
                           void (*visit)(void *context, uint64_t address), void *context)
{
    uint8_t bytes[X86_MAX_LENGTH];
    struct x86_instruction instruction;
    for (uint64_t address = start; address < end;) {
        if (!x86_decode(bytes, code->read(code->source, address, bytes, sizeof(bytes)),
                        &instruction))
            return;
        address += instruction.length;
        if (instruction.base == X86_RIP)
            visit(context, address + instruction.displacement);
    }
}

const struct machine_code x86_64_code = {
    .callee_saved = CALLEE_SAVED,
    .entry_layout = {.cfa_register = RSP,
                     .cfa_offset = 8,
                     .return_offset = -8,
                     .kept = CALLEE_SAVED},
    .frame_pointer_layout = X86_FRAME_POINTER_LAYOUT,
    .signal_context_offset =
        {
            [R8] = CONTEXT_SLOT(0),
            [R9] = CONTEXT_SLOT(1),
            [R10] = CONTEXT_SLOT(2),
            [R11] = CONTEXT_SLOT(3),
            [R12] = CONTEXT_SLOT(4),
            [R13] = CONTEXT_SLOT(5),
            [R14] = CONTEXT_SLOT(6),
            [R15] = CONTEXT_SLOT(7),
            [RDI] = CONTEXT_SLOT(8),
            [RSI] = CONTEXT_SLOT(9),
            [RBP] = CONTEXT_SLOT(10),
            [RBX] = CONTEXT_SLOT(11),
            [RDX] = CONTEXT_SLOT(12),
            [RAX] = CONTEXT_SLOT(13),
            [RCX] = CONTEXT_SLOT(14),
            [RSP] = CONTEXT_SLOT(15),
            [RIP] = CONTEXT_SLOT(16),
        },
    .classify_return = classify_return,
    .may_replace_sp = may_replace_sp,
    .plt_slot = plt_slot,
    .plt_entry_start = plt_entry_start,
    .describe = x86_describe,
    .visit_operands = visit_operands,
    .trace_to_return = x86_trace_to_return,
    .trace_from_entry = x86_trace_from_entry,
    .trace_prologue = x86_trace_prologue,
    .trace_frame = x86_trace_frame,
};
