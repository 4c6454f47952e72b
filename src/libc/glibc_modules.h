/* glibc's list of the modules that have thread-local storage. */
#pragma once

#include "modules/address_space.h"

/** A zeroed one has not been found. */
struct glibc_module {
    uint64_t index;      /* in each thread's vector of blocks */
    uint64_t generation; /* a vector that is older has not heard of the module */
    uint64_t entry;      /* its address in the list */
    uint64_t link_map;
    uint64_t list;         /* the address of the pointer to the list, or 0 if there is none */
    uint64_t list_version; /* one more than the modules' version at which that was looked for */
};

/**
 * Bring @module up to date for the module that is loaded at @bias. False if it is not listed, or
 * there is no such list, as in a static program and with musl.
 */
bool glibc_module_find(struct address_space *space, uint64_t bias, struct glibc_module *module);
