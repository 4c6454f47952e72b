/* Divides machine code into functions, where neither symbols nor CFI say where they start. */
#pragma once

#include "arch/code.h"
#include "elf/ranges.h"

/** For a while, a sweep takes about this many times the size of the code. */
#define CODE_SWEEP_MEMORY_FACTOR 20

/**
 * Append to @starts, in order, where functions start in the @size bytes of @code, which lie at
 * @address. @entries are those that are known already. The time is linear in @size.
 */
void code_sweep(const struct machine_code *machine, const uint8_t *code, uint32_t size,
                uint64_t address, const address_list *entries, address_list *starts);
