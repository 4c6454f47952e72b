/* What capturing a thread needs to know of the architecture. */
#pragma once

#include <stddef.h>
#include <sys/types.h>
#include <sys/user.h>

#include "arch/registers.h"

/** The general registers, as PTRACE_GETREGSET gives them. */
typedef struct user_regs_struct raw_registers;

/** The code around the pc that confirm_call() looks at. */
#define CALL_CODE_BEFORE 48
#define CALL_CODE_BYTES (CALL_CODE_BEFORE + 4)

/** A thread in a ptrace stop, and how the tracer lets us reach it. */
struct tracee {
    pid_t tid;
    bool (*get)(pid_t tid, int set, void *registers, size_t size);
    bool (*put)(pid_t tid, int set, const void *registers, size_t size);
    bool (*read_call)(pid_t tid, struct syscall_state *call_ret); /* as /proc shows it */
};

struct stopped_state {
    raw_registers raw;
    struct registers registers; /* in a call, with the pc after it */
    uint64_t thread_pointer;
    struct syscall_state call;
    bool code_gives_argument, kernel_gives_argument; /* the first, after confirm_call() */
    int64_t call_result; /* one of the ERESTART codes if the call is to restart */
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

    /** False if the thread was killed meanwhile, or runs 32-bit code. */
    bool (*read_state)(const struct tracee *tracee, struct stopped_state *state_ret);

    /**
     * NULL where the kernel tells of the call. Elsewhere read_state() only guesses it, and this
     * settles it by the @code around the pc. Even then an EINTR may be an older one, which the
     * return from a signal handler has just restored, and unless the code gives the first argument,
     * that is then meaningless.
     */
    void (*confirm_call)(const struct tracee *tracee, const uint8_t *code,
                         struct stopped_state *state);

    /** With NULL for its code, that assumes that a call has just succeeded. This can tell later. */
    bool (*follows_call)(const uint8_t code[static CALL_CODE_BYTES]);

    /** Whether the @bytes below the stack pointer hold a signal frame with @state. */
    bool (*has_signal_frame)(const unsigned char *bytes, size_t size,
                             const struct stopped_state *state);

    /**
     * Have the thread make its call again. With confirm_call() it does so even if a signal handler
     * runs first, and otherwise the call then fails with EINTR.
     */
    void (*repeat_call)(const struct tracee *tracee, struct stopped_state *state);

    /** Search the copy of a stack at @start for the signal frame that switched to that stack. */
    bool (*find_alternate_stack)(const unsigned char *bytes, size_t size, uint64_t start,
                                 struct alternate_stack *stack_ret);
};

extern const struct arch_thread arch_thread;
