/*
 * This kernel prepares a call's restart before the stop, and then forgets that there was a call. So
 * only the code tells of one: the pc is at the svc of a call that is to restart, and after that of
 * one that is over. The result of that one has replaced its first argument.
 */
#include "arch/thread.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "arch/aarch64/decode.h"
#include "arch/syscalls.h"
#include "arch/words.h"

#define NR_CLONE3 435

/* sxtw x0, wN */
#define SIGN_EXTEND_MASK 0xfffffc1fU
#define SIGN_EXTEND_TO_X0 0x93407c00U

/** The processor drops the top byte of the pc as it returns from the kernel. */
#define PC_TAG (UINT64_C(1) << 56)

/** The first word after the general registers of a signal frame. */
#define FLOAT_CONTEXT_MAGIC 0x46508001
#define CONTEXT_BYTES (offsetof(ucontext_t, uc_mcontext.__reserved) + sizeof(uint64_t))

static bool read_state(const struct tracee *tracee, struct stopped_state *state_ret)
{
    raw_registers *raw = &state_ret->raw;
    if (!tracee->get(tracee->tid, NT_PRSTATUS, raw, sizeof(*raw)) ||
        !tracee->get(tracee->tid, NT_ARM_TLS, &state_ret->thread_pointer, sizeof(uint64_t)))
        return false;
    struct registers *registers = &state_ret->registers;
    memcpy(registers->value, raw->regs, sizeof(raw->regs));
    registers->value[REGISTER_SP] = raw->sp;
    registers->value[REGISTER_PC] = raw->pc & ~PC_TAG;
    registers->known = (UINT64_C(1) << REGISTER_COUNT) - 1;
    int number = (int)raw->regs[A64_CALL_NUMBER];
    state_ret->call.number = number < 0 ? SYSCALL_NONE : number;
    memcpy(state_ret->call.arguments, raw->regs, sizeof(state_ret->call.arguments));
    state_ret->call_result = (int64_t)raw->regs[0];
    return true;
}

/**
 * The kernel still has it, and /proc shows it while the thread has the number of a call. But a
 * kernel with update_syscall_orig_x0_after_ptrace() puts the result in its place. Should we
 * die meanwhile, that number matters only beside a result that asks for a restart.
 */
static uint64_t recover_first_argument(const struct tracee *tracee,
                                       const struct stopped_state *state)
{
    int number = (int)state->call.number, none = SYSCALL_NONE;
    struct syscall_state shown;
    if (syscall_is_restart((int32_t)state->call_result) ||
        !tracee->put(tracee->tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number)))
        return SYSCALL_LOST_ARGUMENT;
    bool is_shown = tracee->read_call(tracee->tid, &shown) && shown.number == number &&
                    shown.arguments[0] != state->raw.regs[0];
    tracee->put(tracee->tid, NT_ARM_SYSTEM_CALL, &none, sizeof(none));
    return is_shown ? shown.arguments[0] : SYSCALL_LOST_ARGUMENT;
}

/** Which code the kernel had for the restart, it does not say. */
static int64_t restart_code(const struct syscall_state *call)
{
    if (syscall_resumes_as_another(call))
        return -ERESTART_RESTARTBLOCK;
    bool starts_over = call->number == SYS_clone || call->number == NR_CLONE3 ||
                       call->number == SYS_execve || call->number == SYS_execveat;
    return starts_over ? -ERESTARTNOINTR : -ERESTARTSYS;
}

static bool is_svc(const uint8_t *code)
{
    return (uint32_t)int32_at(code) == A64_SVC;
}

static bool follows_call(const uint8_t code[static CALL_CODE_BYTES])
{
    return is_svc(code + CALL_CODE_BEFORE - A64_LENGTH);
}

/** A program starts with nothing in its registers. */
static bool follows_exec(const raw_registers *raw)
{
    return memcmp(raw->regs, (raw_registers){0}.regs, sizeof(raw->regs)) == 0;
}

/** Whether the @code before the svc copies x0 from a register that it then leaves alone. */
static bool find_copy(const uint8_t *code, const struct registers *registers, uint64_t *value_ret)
{
    uint32_t written = 1;
    for (int at = CALL_CODE_BEFORE - 2 * A64_LENGTH; at >= 0; at -= A64_LENGTH) {
        uint32_t word = int32_at(code + at);
        struct a64_instruction step = a64_decode(word, 0);
        if (a64_changes_flow(&step))
            return false;
        if (!(step.writes & 1)) {
            written |= step.writes;
            continue;
        }
        bool widens = (word & SIGN_EXTEND_MASK) == SIGN_EXTEND_TO_X0;
        unsigned source = widens ? word >> 5 & 31 : step.base;
        if ((!widens && step.operation != A64_ADD && step.operation != A64_NARROW) ||
            written >> source & 1)
            return false;
        uint64_t value = registers->value[source];
        *value_ret = step.operation == A64_ADD ? value + step.immediate
                     : widens                  ? (uint64_t)(int32_t)value
                                               : (uint32_t)value;
        return true;
    }
    return false;
}

static void settle_first_argument(const struct tracee *tracee, const uint8_t *code,
                                  struct stopped_state *state)
{
    uint64_t *first = &state->call.arguments[0];
    state->code_gives_argument = code && find_copy(code, &state->registers, first);
    if (state->code_gives_argument && state->call_result != -EINTR)
        return;
    uint64_t kept = recover_first_argument(tracee, state);
    state->kernel_gives_argument = kept != SYSCALL_LOST_ARGUMENT;
    if (!state->code_gives_argument)
        *first = kept;
    else if (state->kernel_gives_argument && kept != *first)
        state->call.number = SYSCALL_NONE; /* the last call was a handler's rt_sigreturn() */
}

static void confirm_call(const struct tracee *tracee, const uint8_t *code,
                         struct stopped_state *state)
{
    if (follows_exec(&state->raw)) {
        state->call.number = SYS_execve;
    } else if (code && is_svc(code + CALL_CODE_BEFORE) && state->call.number != SYS_rt_sigreturn) {
        state->registers.value[REGISTER_PC] += A64_LENGTH;
        state->call_result = restart_code(&state->call);
    } else if (code ? follows_call(code) && !syscall_is_restart(state->call_result)
                    : state->call_result >= 0) {
        settle_first_argument(tracee, code, state);
    } else {
        state->call.number = SYSCALL_NONE;
    }
}

/** The kernel switches to restart_syscall() only if the pc is just as it has set it. */
static void repeat_call(const struct tracee *tracee, struct stopped_state *state)
{
    state->raw.regs[0] = state->call.arguments[0];
    state->raw.pc = state->registers.value[REGISTER_PC] - A64_LENGTH;
    if (state->call_result != -EINTR)
        state->raw.pc |= PC_TAG;
    tracee->put(tracee->tid, NT_PRSTATUS, &state->raw, sizeof(state->raw));
}

static bool is_signal_context(const unsigned char *bytes)
{
    return (uint32_t)word_at(bytes + offsetof(ucontext_t, uc_mcontext.__reserved)) ==
               FLOAT_CONTEXT_MAGIC &&
           !word_at(bytes + offsetof(ucontext_t, uc_link));
}

static bool has_signal_frame(const unsigned char *bytes, size_t size,
                             const struct stopped_state *state)
{
    for (size_t at = size % 16; at + CONTEXT_BYTES <= size; at += 16) {
        if (is_signal_context(bytes + at) &&
            memcmp(bytes + at + offsetof(ucontext_t, uc_mcontext.regs), state->registers.value,
                   sizeof(state->registers.value)) == 0)
            return true;
    }
    return false;
}

static bool find_alternate_stack(const unsigned char *bytes, size_t size, uint64_t start,
                                 struct alternate_stack *stack_ret)
{
    for (size_t at = -start % 16; at + CONTEXT_BYTES <= size; at += 16) {
        const unsigned char *context = bytes + at;
        if (!is_signal_context(context))
            continue;
        uint64_t base = word_at(context + offsetof(ucontext_t, uc_stack.ss_sp));
        uint64_t length = word_at(context + offsetof(ucontext_t, uc_stack.ss_size));
        uint64_t sp = word_at(context + offsetof(ucontext_t, uc_mcontext.sp));
        if (start + arch_thread.red_zone - base < length && start + at - base < length &&
            sp - base >= length) {
            *stack_ret = (struct alternate_stack){base + length, sp};
            return true;
        }
    }
    return false;
}

const struct arch_thread arch_thread = {
    .red_zone = 16, /* the ABI has none, but Go keeps the caller's frame pointer there */
    .argument_registers = {0, 1, 2, 3, 4, 5},
    .perf_register_mask = (UINT64_C(1) << REGISTER_COUNT) - 1,
    .perf_registers = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    .read_state = read_state,
    .confirm_call = confirm_call,
    .follows_call = follows_call,
    .has_signal_frame = has_signal_frame,
    .repeat_call = repeat_call,
    .find_alternate_stack = find_alternate_stack,
};
