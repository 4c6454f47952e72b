/* Thread-local storage as an architecture lays it out, and as its machine code reaches it. */
#pragma once

#include <elf.h>

#include "arch/thread_block.h"

enum relocation_kind {
    RELOCATION_OTHER,
    RELOCATION_RELATIVE,       /* a pointer into the module itself */
    RELOCATION_TLS_OFFSET,     /* a variable's distance from the thread pointer */
    RELOCATION_TLS_MODULE,     /* an index in the thread's vector of blocks, then an offset */
    RELOCATION_TLS_DESCRIPTOR, /* a function, then its argument: either of the above */
};

/** How a function gets from a thread-local variable to a context in the thread's object. */
struct context_access {
    uint64_t tls_index;      /* the address of the module index and offset of a variable */
    int64_t thread_offset;   /* from that variable to the pointer to the thread's object */
    uint64_t context_offset; /* in that object */
};

/** How code reaches a thread-local variable that is at a fixed distance from the thread pointer. */
struct variable_access {
    int64_t offset;          /* that distance, if it is in the code */
    uint64_t offset_address; /* or else where the loader puts it */
};

struct tls_layout {
    enum relocation_kind (*classify_relocation)(uint32_t type);

    /** From the thread pointer to the block of the executable, given its PT_TLS header. */
    int64_t (*program_block_offset)(uint64_t address, uint64_t size, uint64_t alignment);

    /** Whether @value can be a distance from the thread pointer. */
    bool (*is_static_offset)(uint64_t value);

    /** Whether the argument of the descriptor in @words is such a distance, and not an address. */
    bool (*is_static_descriptor)(const struct memory_reader *memory,
                                 const uint64_t words[static 2]);

    /** The constant that the function in @code adds to its first argument. */
    bool (*decode_field_address)(const unsigned char *code, size_t size, uint64_t *offset_ret);

    /* These two may be NULL. */

    /** Understand such a function, which sums the words of that context. @code is at @address. */
    bool (*decode_context_access)(const unsigned char *code, size_t size, uint64_t address,
                                  struct context_access *access_ret);

    /** Understand the first access to such a variable in @code, which is at @address. */
    bool (*decode_variable_access)(const unsigned char *code, size_t size, uint64_t address,
                                   struct variable_access *access_ret);
};

extern const struct tls_layout x86_64_tls, aarch64_tls;

/** That of this machine. */
#if defined(__x86_64__)
#define tls_architecture x86_64_tls
#else
#define tls_architecture aarch64_tls
#endif

/** That of a binary for @machine, or NULL. */
static inline const struct tls_layout *tls_architecture_of(unsigned machine)
{
    return machine == EM_X86_64 ? &x86_64_tls : machine == EM_AARCH64 ? &aarch64_tls : NULL;
}
