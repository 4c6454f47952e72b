/*
 * arch/ hides the machine behind tables of callbacks, which each architecture's folder fills:
 * thread.h for stopping a thread, code.h for reading machine code, tls.h for thread-local storage,
 * and probes.h. Registers go by their DWARF numbers, and only arch/ knows which number is which.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#define REGISTER_COUNT 17
#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_PC 16
#define REGISTER_RETURN REGISTER_PC
#define HOST_CODE_ARCH x86_64_code

static inline uint64_t return_address_strip(uint64_t address)
{
    return address;
}
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define REGISTER_COUNT 33
#define REGISTER_FP 29
#define REGISTER_SP 31
#define REGISTER_PC 32
#define REGISTER_RETURN 30
#define HOST_CODE_ARCH aarch64_code

/**
 * Remove the signature of pointer authentication. Its bits are the same in every process, so our
 * own xpaclri will do, and a processor that cannot sign takes that for a no-op.
 */
static inline uint64_t return_address_strip(uint64_t address)
{
    register uint64_t link __asm__("x30") = address;
    __asm__("hint #7" : "+r"(link));
    return link;
}
#else
#error "attach-prof has not been ported to this architecture"
#endif

/** Whether a call leaves the return address in REGISTER_RETURN, and not on the stack. */
#define HAS_LINK_REGISTER (REGISTER_RETURN != REGISTER_PC)

/** The most that any architecture has. */
#define REGISTER_MAX_COUNT 33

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

/** Stands for an argument that the call's result has overwritten for good. */
#define SYSCALL_LOST_ARGUMENT UINT64_MAX

/** The system call that a thread is in, or is returning from. */
struct syscall_state {
    int64_t number; /* or SYSCALL_NONE */
    uint64_t arguments[SYSCALL_ARGUMENTS];
};
