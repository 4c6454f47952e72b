/* Go's own table of functions, lines and frame sizes (.gopclntab), which stripping leaves in. */
#pragma once

#include "elf/ranges.h"
#include "elf/relocations.h"
#include "elf/source_frame.h"

struct go_table;

#define GO_UNKNOWN_SIZE (-1)

struct go_function {
    const char *name; /* lives as long as the table */
    uint64_t entry;
    int32_t frame_size; /* at the address asked for, less what a call pushes; or GO_UNKNOWN_SIZE */
    bool is_in_inlined_call; /* at that address */
    bool is_outermost;
    bool writes_sp; /* it may be on another stack than its caller */
    bool is_hand_written;
};

static inline bool go_function_is(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

/** Whether it has put away the goroutine that called it, and never returns. */
bool go_function_is_scheduler(const struct go_function *function);

bool go_function_is_runtime(const struct go_function *function);

/** Whether the runtime only makes it look as if the code that it interrupted had called this. */
bool go_function_interrupts(const struct go_function *function);

/**
 * The table of a binary from Go 1.18 or later, which is kept with @image; or NULL, in which the
 * functions below find nothing.
 */
const struct go_table *go_table_of(struct image *image);

/** False if its inlined calls are kept in a way that we do not know. @table must not be NULL. */
bool go_table_has_inlined_calls(const struct go_table *table);

/** Find the code of the function @name. This goes through all of them. */
bool go_table_find_name(const struct go_table *table, const char *name, struct range *code_ret);

bool go_table_function(const struct go_table *table, uint64_t address,
                       struct go_function *function_ret);

/** Append the calls at @address, the innermost inlined one first. False if it is not Go code. */
bool go_table_frames(const struct go_table *table, uint64_t address, source_frames *frames);

/** Append the addresses in @image that its function @name has as operands, each once. */
void go_table_list_operands(struct image *image, const char *name, address_list *addresses);

/** Likewise for just the global variables among them. */
void go_table_list_variables(struct image *image, const char *name, address_list *variables);
