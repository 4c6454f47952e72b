/*
 * arch/ hides the machine behind three tables of callbacks, which each architecture's folder fills:
 * thread.h for stopping a thread, code.h for reading machine code, and tls.h for thread-local
 * storage. Registers go by their DWARF numbers, and only arch/ knows which number is which.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#define REGISTER_COUNT 17
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#else
#error "attach-prof has not been ported to this architecture"
#endif

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t known; /* bit N: value[N] is valid */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

#define SYSCALL_NONE (-1)
#define SYSCALL_ARGUMENTS 6

/** The system call that a thread is in, or is returning from. */
struct syscall_state {
    int64_t number; /* or SYSCALL_NONE */
    uint64_t arguments[SYSCALL_ARGUMENTS];
};
