/* Where the functions of a binary start, also those that have neither a name nor CFI. */
#pragma once

#include "elf/image.h"

/** By the CFI or a symbol. 0 if neither covers @address. */
uint64_t functions_declared_start(struct image *image, uint64_t address);

/** Likewise, or else as the machine code around it suggests. 0 outside the binary's code. */
uint64_t functions_start(struct image *image, uint64_t address);
