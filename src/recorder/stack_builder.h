/* Turns snapshots into stacks, and names their frames. */
#pragma once

#include "runtime/readers.h"
#include "sample/stream.h"

struct stack_builder;

struct built_stack {
    struct sample_stack *stack; /* of which the caller is a user */
    bool needs_registers;       /* incomplete for want of a register that only a stop gives */
    bool needs_bytes;           /* incomplete because the copy of the stack ended too early */
    bool needs_other_stack;     /* incomplete because the callers are on another stack */
    size_t used_bytes;          /* how far into the first range the walk read */
    uint32_t used_ranges;       /* bit N: it read from range N, which is not the first */
    uint64_t missing_address;   /* of the word of the stack for want of which it ended, or 0 */
};

/** @stream, whose catalog and stacks it adds to, and @cache are borrowed. */
struct stack_builder *stack_builder_new(struct stream *stream, struct module_cache *cache);
void stack_builder_free(struct stack_builder *builder);

/**
 * Walk @snapshot, and add its kernel frames and those that @readers give, which may be NULL.
 * Rereads the mappings on an unknown address.
 */
struct built_stack stack_builder_add(struct stack_builder *builder, struct address_space *space,
                                     struct readers *readers, const struct snapshot *snapshot);

/** The stack of @count return addresses that a runtime has kept, of which the caller is a user. */
struct sample_stack *stack_builder_add_calls(struct stack_builder *builder,
                                             struct address_space *space, const uint64_t *addresses,
                                             size_t count, bool is_cut);

/** The location in the catalog of @address, one of the ELF addresses of @module. */
uint32_t stack_builder_locate(struct stack_builder *builder, struct module *module,
                              uint64_t address, bool is_return_address);

/**
 * The stack for a @snapshot that replaces the one that gave @replaced, which may be NULL. A stop
 * gives no kernel frames, and the reading after it nothing else, so the missing part is carried
 * over. @walked, the snapshot's own stack or NULL, is taken over. NULL if nothing is new.
 */
struct sample_stack *stack_builder_amend(struct stack_builder *builder, struct sample_stack *walked,
                                         const struct sample_stack *replaced,
                                         const struct snapshot *snapshot);

/** Name the locations that were added since the last call. Needs no live process. */
void stack_builder_name(struct stack_builder *builder);

/** No more stacks will come from @space: name its JIT code, and close the files for that. */
void stack_builder_leave(struct stack_builder *builder, const struct address_space *space);

/** Warn in @profile of the names that just these @count @periods lack. */
void stack_builder_warn(struct stack_builder *builder, struct profile *const *periods, size_t count,
                        struct profile *profile);

/** Name them, and count the samples of @profile, which is of one period, that lack names. */
void stack_builder_end_period(struct stack_builder *builder, const struct profile *profile);

/** Likewise for the last. List every module, and warn there of what is missing and its fix. */
void stack_builder_finish(struct stack_builder *builder, struct profile *profile);
