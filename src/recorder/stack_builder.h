/* Turns snapshots into the stacks of a profile, and names their frames. */
#pragma once

#include "modules/address_space.h"
#include "profile/profile.h"
#include "sample/snapshot.h"

struct stack_builder;

struct built_stack {
    uint32_t stack;         /* in the profile; the caller adds its samples and weights */
    bool needs_registers;   /* incomplete for want of a register that only a stop gives */
    bool needs_bytes;       /* incomplete because the copy of the stack ended too early */
    bool needs_other_stack; /* incomplete because the callers are on another stack */
    size_t used_bytes;      /* how far into the first range the walk read */
};

/** @profile and @cache are borrowed. */
struct stack_builder *stack_builder_new(struct profile *profile, struct module_cache *cache);
void stack_builder_free(struct stack_builder *builder);

/** Walk @snapshot of the profile's thread @thread. Rereads the mappings on an unknown address. */
struct built_stack stack_builder_add(struct stack_builder *builder, struct address_space *space,
                                     uint32_t thread, const struct snapshot *snapshot);

/** Name the locations that were added since the last call. Needs no live process. */
void stack_builder_name(struct stack_builder *builder);

/** Name the rest, list every module in the profile, and warn of what is missing and its fix. */
void stack_builder_finish(struct stack_builder *builder);
