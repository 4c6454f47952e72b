/*
 * Builtins are V8's precompiled routines, the interpreter among them. They lie in one block of its
 * binary, which V8 may map a second time beside its compiled code so that calls can be short.
 */
#pragma once

#include "runtime/reader.h"
#include "util/hash.h"

struct v8_builtins {
    struct reader_context *context;
    uint64_t start, size;     /* of the block, in ELF addresses; 0 if the binary is stripped */
    struct int_map locations; /* by ELF address */
};

void v8_builtins_init(struct v8_builtins *builtins, struct reader_context *context);
void v8_builtins_free(struct v8_builtins *builtins);

/** The ELF address of @address if that is in a builtin, in either mapping. Otherwise 0. */
uint64_t v8_builtins_find(const struct v8_builtins *builtins, uint64_t address);

/** The location for an ELF address that v8_builtins_find() gave. */
uint32_t v8_builtins_name(struct v8_builtins *builtins, uint64_t elf_address);
