#include "arch/code.h"

#include <string.h>

#include "arch/aarch64/fetch.h"
#include "arch/aarch64/straight.h"
#include "arch/aarch64/trace.h"

#define LONGEST_SWITCH 1024
#define LONGEST_PLT_ENTRY 32

/* mov x8, #NUMBER */
#define SELECT_CALL(number) (0xd2800008U | (number) << 5)
#define NR_EXIT 93
#define NR_RT_SIGRETURN 139
#define CLEAR_X0 0xd2800000U

/** A signal frame is a siginfo and a ucontext, in which x0 to x30, sp and pc lie in that order. */
#define CONTEXT_SLOT(number) (128 + 184 + 8 * (number))
#define CONTEXT_SLOTS_2(first) CONTEXT_SLOT(first), CONTEXT_SLOT((first) + 1)
#define CONTEXT_SLOTS_8(first)                                                                     \
    CONTEXT_SLOTS_2(first), CONTEXT_SLOTS_2((first) + 2), CONTEXT_SLOTS_2((first) + 4),            \
        CONTEXT_SLOTS_2((first) + 6)

static enum return_site classify_return(const struct code_reader *code, uint64_t address)
{
    uint32_t before = a64_word_at(code, address - A64_LENGTH), word = a64_word_at(code, address),
             after = a64_word_at(code, address + A64_LENGTH);
    if ((word == SELECT_CALL(NR_RT_SIGRETURN) && after == A64_SVC) ||
        (before == SELECT_CALL(NR_RT_SIGRETURN) && word == A64_SVC))
        return RETURN_FROM_SIGNAL;
    struct a64_instruction previous = a64_decode(before, 0);
    if (previous.operation == A64_CALL) {
        /* clone() calls the thread's function through a register, and then exits. */
        bool exits = previous.base != A64_NONE && word == SELECT_CALL(NR_EXIT) && after == A64_SVC;
        return exits ? RETURN_ENDS_THREAD : RETURN_AFTER_CALL;
    }
    /* Boost.Context's finish, which follows the return of make_fcontext() and calls _exit(0). */
    bool finishes = previous.operation == A64_RETURN && word == CLEAR_X0 &&
                    a64_decode(after, 0).operation == A64_CALL;
    return finishes ? RETURN_ENDS_COROUTINE : RETURN_IMPLAUSIBLE;
}

/** Looks for "mov sp, ANYTHING", and only in a function as short as a switch. */
static bool may_replace_sp(const struct code_reader *code, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; end - start <= LONGEST_SWITCH && at < end; at += A64_LENGTH) {
        struct a64_instruction move = a64_instruction_at(code, at);
        if (move.operation == A64_ADD && move.target == A64_SP && move.base < A64_FP)
            return true;
    }
    return false;
}

static bool opens_plt_entry(const struct a64_instruction *instruction)
{
    return instruction->operation == A64_ADDRESS && instruction->target == A64_IP0;
}

/** An entry is: [bti c;] adrp x16, page; ldr x17, [x16, offset]; and more, up to br x17. */
static uint64_t plt_slot(const struct code_reader *code, uint64_t address)
{
    address += a64_word_at(code, address) == A64_BTI_C ? A64_LENGTH : 0;
    struct a64_instruction page = a64_instruction_at(code, address);
    struct a64_instruction load = a64_instruction_at(code, address + A64_LENGTH);
    if (!opens_plt_entry(&page) || load.operation != A64_LOAD || load.base != A64_IP0 ||
        load.target != A64_IP1)
        return 0;
    return (uint64_t)page.immediate + (uint64_t)load.immediate;
}

/** Entries grow with branch protection, and their section does not say so. */
static uint64_t plt_entry_start(const struct code_reader *code, const struct plt_section *section,
                                uint64_t address)
{
    uint64_t at = address - address % A64_LENGTH;
    for (; at > section->start && address - at < LONGEST_PLT_ENTRY; at -= A64_LENGTH) {
        if (plt_slot(code, at) && a64_word_at(code, at - A64_LENGTH) != A64_BTI_C)
            break;
    }
    return at - section->start < LONGEST_PLT_ENTRY && !plt_slot(code, section->start)
               ? section->start
               : at;
}

static void describe_transfer(const struct a64_instruction *decoded,
                              struct code_instruction *instruction)
{
    bool has_fp = decoded->target == A64_FP || decoded->second == A64_FP;
    instruction->sp_change = decoded->step;
    instruction->saves_fp = has_fp && decoded->operation == A64_STORE;
    instruction->loads_fp = has_fp && decoded->operation == A64_LOAD;
    instruction->fp_slot = decoded->immediate + (decoded->target == A64_FP ? 0 : 8);
}

static bool describe(const uint8_t *bytes, size_t size, struct code_instruction *instruction_ret)
{
    static const enum code_flow flows[] = {
        [A64_CALL] = CODE_CALLS,     [A64_JUMP] = CODE_JUMPS, [A64_BRANCH] = CODE_BRANCHES,
        [A64_RETURN] = CODE_RETURNS, [A64_TRAP] = CODE_STOPS,
    };
    uint32_t word;
    if (size < A64_LENGTH)
        return false;
    memcpy(&word, bytes, A64_LENGTH);
    struct a64_instruction decoded = a64_decode(word, 0);
    enum a64_operation operation = decoded.operation;
    bool is_indirect = (operation == A64_CALL || operation == A64_JUMP) && decoded.base != A64_NONE;
    bool writes_sp = decoded.writes >> A64_SP & 1;
    *instruction_ret = (struct code_instruction){
        .length = A64_LENGTH,
        .flow = is_indirect && operation == A64_JUMP ? CODE_STOPS : flows[operation],
        .distance = a64_changes_flow(&decoded) ? decoded.immediate - A64_LENGTH : 0,
        .is_indirect = is_indirect,
        .is_padding = !word || word == A64_NOP,
        .uses_stack = writes_sp || (decoded.base == A64_SP && operation >= A64_LOAD),
    };
    if (decoded.base == A64_SP && (operation == A64_LOAD || operation == A64_STORE))
        describe_transfer(&decoded, instruction_ret);
    else if (writes_sp && operation == A64_ADD && decoded.base == A64_SP)
        instruction_ret->sp_change = decoded.immediate;
    else
        instruction_ret->loses_sp = writes_sp;
    return true;
}

/** An address comes in two halves: its page by adrp, and the rest in an addition or an access. */
static void visit_operands(const struct code_reader *code, uint64_t start, uint64_t end,
                           void (*visit)(void *context, uint64_t address), void *context)
{
    uint64_t pages[A64_REGISTERS + 1] = {0};
    uint32_t word;
    for (uint64_t at = start; at < end && a64_fetch(code, at, &word); at += A64_LENGTH) {
        struct a64_instruction now = a64_decode(word, at);
        if (pages[now.base] &&
            (now.operation == A64_ADD || now.operation == A64_LOAD || now.operation == A64_STORE))
            visit(context, pages[now.base] + now.immediate);
        for (uint32_t writes = now.writes; writes; writes &= writes - 1)
            pages[__builtin_ctz(writes)] = 0;
        if (now.operation == A64_ADDRESS)
            pages[now.target] = now.immediate;
    }
}

const struct machine_code aarch64_code = {
    .callee_saved = A64_CALLEE_SAVED,
    .entry_layout = {.cfa_register = A64_SP,
                     .kept = A64_CALLEE_SAVED,
                     .returns_by_register = true,
                     .return_register = A64_LR},
    /* The ABI lets the record of x29 and x30 lie anywhere in the frame. */
    .frame_pointer_layout = {.cfa_register = A64_FP,
                             .cfa_offset = 16,
                             .is_cfa_a_bound = true,
                             .return_offset = -8,
                             .saved_count = 1,
                             .saved_register = {A64_FP},
                             .saved_offset = {-16}},
    .call_length = A64_LENGTH,
    .signal_context_offset = {CONTEXT_SLOTS_8(0), CONTEXT_SLOTS_8(8), CONTEXT_SLOTS_8(16),
                              CONTEXT_SLOTS_8(24), CONTEXT_SLOT(32)},
    .classify_return = classify_return,
    .may_replace_sp = may_replace_sp,
    .plt_slot = plt_slot,
    .plt_entry_start = plt_entry_start,
    .describe = describe,
    .visit_operands = visit_operands,
    .trace_to_return = a64_trace_to_return,
    .trace_from_entry = a64_trace_from_entry,
    .trace_prologue = a64_trace_prologue,
    .trace_frame = a64_trace_frame,
    .forecast_call = a64_forecast_call,
    .correct_layout = a64_correct_layout,
};
