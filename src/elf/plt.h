/* The stubs through which a binary calls into libraries. They have no symbols of their own. */
#pragma once

#include "elf/image.h"

struct plt_entry {
    uint64_t start;
    const char *target; /* the symbol that it calls, or NULL; lives as long as the image */
};

/** False if @address is not in a procedure linkage table. */
bool plt_find(struct image *image, uint64_t address, struct plt_entry *entry_ret);
