/* Reads a thread-local variable of another process, whichever TLS model it was built with. */
#pragma once

#include "arch/tls.h"
#include "libc/glibc_modules.h"
#include "libc/thread.h"
#include "modules/address_space.h"

/** Where a variable is. What the loader decided is learned from what it wrote for a relocation. */
struct tls_variable {
    struct address_space *space;
    uint64_t bias;   /* of the module that defines it */
    uint64_t offset; /* in that module's block */
    bool is_in_program;

    enum relocation_kind kind; /* RELOCATION_OTHER without one */
    uint64_t slot;             /* the address that the loader wrote to */
    uint64_t slot_offset;      /* the offset in the block that the relocation is about */
    bool is_named;             /* the relocation names the variable itself */

    bool is_fixed;         /* at the same distance from every thread pointer */
    uint64_t distance;     /* from the thread pointer or, if not fixed, from the block's start */
    uint64_t module_index; /* in each thread's vector, if not fixed */
    struct glibc_module glibc;
};

/** Describe the variable at @offset in the block of @module. Its @name may be NULL. */
struct error *tls_variable_init(struct tls_variable *variable, struct address_space *space,
                                const struct loaded_module *module, const char *name,
                                uint64_t offset);

/** Call before each batch of reads. Fails unless the module is loaded and relocated. */
struct error *tls_variable_prepare(struct tls_variable *variable);

/**
 * Copy the first @size bytes of @thread's instance, or zeros if it has never used the module. False
 * if that cannot be done, or if the memory has passed to another thread.
 */
bool tls_variable_read(const struct tls_variable *variable, const struct libc_thread *thread,
                       void *buffer, size_t size);
