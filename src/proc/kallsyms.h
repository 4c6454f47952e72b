/* The running kernel's functions, from the text of /proc/kallsyms. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "proc/kernel_place.h"
#include "util/vec.h"

/** A zeroed table is empty. It takes 16 bytes for each symbol, and the names of the functions. */
struct kallsyms {
    VEC(struct kallsyms_entry) entries; /* by address */
    VEC(char) names;
};

/**
 * Fill the empty @table from @file. It stays empty if the kernel hides the addresses. False, with
 * errno set and the table empty, if the file cannot be read to its end.
 */
bool kallsyms_read(struct kallsyms *table, FILE *file);
void kallsyms_free(struct kallsyms *table);

/** Where @address is. The strings last as long as @table. */
struct kernel_place kallsyms_find(const struct kallsyms *table, uint64_t address,
                                  bool is_return_address);
