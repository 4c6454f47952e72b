/* The runtimes that we know, and which of them a binary or a process has. */
#pragma once

#include "runtime/runtime.h"
#include "unwind/rules.h"

#define RUNTIME_MAX_COUNT 16

/** In the order of the table. */
struct runtime_list {
    const struct runtime *items[RUNTIME_MAX_COUNT];
    size_t count;
};

#define RUNTIME_FOREACH(runtime, list)                                                             \
    for (const struct runtime *const *each_ = (list)->items, *(runtime);                           \
         each_ < (list)->items + (list)->count && ((runtime) = *each_); each_++)

/** The answer is kept with @image. */
const struct runtime_list *runtimes_in_image(struct image *image);

struct runtime_list runtimes_in_space(const struct address_space *space);

/** The runtime that has tables of its own for the code of @image, or NULL. */
const struct runtime *runtime_that_compiled(struct image *image);

/** The rules for @image, with the hooks of that runtime if there is one. */
struct rule_table *runtime_rule_table_new(struct image *image);

/** Whether the native @function of @image, which may be NULL, belongs to a runtime's machinery. */
bool runtimes_own_function(struct image *image, const char *function);

/** The name of a runtime in @list that allocates without malloc, or NULL. */
const char *runtimes_managed_heap(const struct runtime_list *list);

/** The runtime to which we put down the code outside the binaries of @space, or NULL. */
const struct runtime *runtime_that_jits(const struct address_space *space);

/** Every source of allocation counters, with those of the runtimes in their place. */
struct alloc_source_list runtimes_alloc_sources(void);
