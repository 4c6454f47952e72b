/* Thread-local storage as this architecture lays it out, and as its machine code reaches it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum relocation_kind {
    RELOCATION_OTHER,
    RELOCATION_RELATIVE,       /* a pointer into the module itself */
    RELOCATION_TLS_OFFSET,     /* a variable's distance from the thread pointer */
    RELOCATION_TLS_MODULE,     /* an index in the thread's vector of blocks, then an offset */
    RELOCATION_TLS_DESCRIPTOR, /* a function, then its argument: either of the above */
};

/** Enough of the memory at a thread pointer for parse_thread_block(). */
#define THREAD_BLOCK_BYTES 1024

/** What libc keeps at a thread pointer. */
struct thread_block {
    uint64_t vector; /* the dynamic thread vector: where each module's variables are */
    bool is_glibc;   /* or else musl */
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

struct tls_architecture {
    enum relocation_kind (*classify_relocation)(uint32_t type);

    /** From the thread pointer to the block of the executable, given its PT_TLS header. */
    int64_t (*program_block_offset)(uint64_t address, uint64_t size, uint64_t alignment);

    /** Whether @value can be a distance from the thread pointer, and so is not an address. */
    bool (*is_static_offset)(uint64_t value);

    /** False unless @bytes, read at @thread_pointer, are those of the live thread @tid. */
    bool (*parse_thread_block)(const unsigned char *bytes, size_t size, uint64_t thread_pointer,
                               int32_t tid, struct thread_block *block_ret);

    /** The constant that the function in @code adds to its first argument. */
    bool (*decode_field_address)(const unsigned char *code, size_t size, uint64_t *offset_ret);

    /** Understand such a function, which sums the words of that context. @code is at @address. */
    bool (*decode_context_access)(const unsigned char *code, size_t size, uint64_t address,
                                  struct context_access *access_ret);

    /** Understand the first access to such a variable in @code, which is at @address. */
    bool (*decode_variable_access)(const unsigned char *code, size_t size, uint64_t address,
                                   struct variable_access *access_ret);
};

extern const struct tls_architecture tls_architecture;
