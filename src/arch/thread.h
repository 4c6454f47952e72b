/* What capturing a thread needs to know of the architecture. */
#pragma once

#include <stddef.h>
#include <sys/user.h>

#include "arch/registers.h"

/** The general registers, as PTRACE_GETREGSET gives them. */
typedef struct user_regs_struct raw_registers;

/** What a stop does to a system call. */
enum syscall_trait {
    SYSCALL_WAITS = 1 << 0,       /* it is a way to wait for something */
    SYSCALL_LEAKS_EINTR = 1 << 1, /* a stop can make it fail with EINTR; repeating it is safe */
    SYSCALL_RESUMES = 1 << 2,     /* it carries on after a stop as if there had been none */
};

/** A handler's frame on an alternate signal stack. */
struct alternate_stack {
    uint64_t end;
    uint64_t interrupted_sp;
};

struct arch_thread {
    size_t red_zone; /* bytes below the stack pointer that a function may use */
    unsigned argument_registers[SYSCALL_ARGUMENTS]; /* of a system call, which keeps them */

    /* What a perf event is to record, and which register each word of its record then is. */
    uint64_t perf_register_mask;
    unsigned perf_registers[REGISTER_COUNT];

    void (*decode)(const raw_registers *raw, struct registers *registers_ret,
                   struct syscall_state *syscall_ret, uint64_t *thread_pointer_ret);
    int64_t (*syscall_result)(const raw_registers *raw);
    void (*set_syscall_result)(raw_registers *raw, int64_t result);

    /** The syscall_trait bits of call @number. */
    unsigned (*syscall_traits)(int64_t number);

    /** The thread pointer, from the bytes at @start that lead up to its robust list head, or 0. */
    uint64_t (*find_thread_pointer)(const unsigned char *bytes, size_t size, uint64_t start);

    /** Search the copy of a stack at @start for the signal frame that switched to that stack. */
    bool (*find_alternate_stack)(const unsigned char *bytes, size_t size, uint64_t start,
                                 struct alternate_stack *stack_ret);
};

extern const struct arch_thread arch_thread;
