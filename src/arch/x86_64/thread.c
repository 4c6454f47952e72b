#include "arch/thread.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "arch/syscalls.h"
#include "arch/words.h"

#define USER_CODE_SEGMENT 0x33

static bool read_state(const struct tracee *tracee, struct stopped_state *state_ret)
{
    raw_registers *raw = &state_ret->raw;
    if (!tracee->get(tracee->tid, NT_PRSTATUS, raw, sizeof(*raw)))
        return false;
    state_ret->registers = (struct registers){
        .value = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp, raw->rsp,
                  raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13, raw->r14, raw->r15,
                  raw->rip},
        .known = (UINT64_C(1) << REGISTER_COUNT) - 1,
    };
    state_ret->thread_pointer = raw->fs_base;
    state_ret->call = (struct syscall_state){
        .number = (int64_t)raw->orig_rax < 0 ? SYSCALL_NONE : (int64_t)raw->orig_rax,
        .arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
    };
    state_ret->call_result = (int64_t)raw->rax;
    return true;
}

/** The kernel acts on the result only after the stop. */
static void repeat_call(const struct tracee *tracee, struct stopped_state *state)
{
    state->raw.rax = -ERESTARTNOHAND;
    tracee->put(tracee->tid, NT_PRSTATUS, &state->raw, sizeof(state->raw));
}

static bool find_alternate_stack(const unsigned char *bytes, size_t size, uint64_t start,
                                 struct alternate_stack *stack_ret)
{
    const size_t saved = offsetof(ucontext_t, uc_mcontext.gregs);
    for (size_t at = -start % 16; at + offsetof(ucontext_t, uc_sigmask) <= size; at += 16) {
        const unsigned char *context = bytes + at;
        if ((uint16_t)word_at(context + saved + REG_CSGSFS * 8) != USER_CODE_SEGMENT ||
            word_at(context + offsetof(ucontext_t, uc_link)))
            continue;
        uint64_t base = word_at(context + offsetof(ucontext_t, uc_stack.ss_sp));
        uint64_t length = word_at(context + offsetof(ucontext_t, uc_stack.ss_size));
        uint64_t sp = word_at(context + saved + REG_RSP * 8);
        if (start + arch_thread.red_zone - base < length && start + at - base < length &&
            sp - base >= length) {
            *stack_ret = (struct alternate_stack){base + length, sp};
            return true;
        }
    }
    return false;
}

const struct arch_thread arch_thread = {
    .red_zone = 128,
    .argument_registers = {5, 4, 1, 10, 8, 9}, /* rdi, rsi, rdx, r10, r8, r9 */
    .perf_register_mask = 0xff01ff,            /* all but the flags and the segments */
    .perf_registers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15},
    .read_state = read_state,
    .repeat_call = repeat_call,
    .find_alternate_stack = find_alternate_stack,
};
