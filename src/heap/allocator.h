/* Which allocators a process has loaded. */
#pragma once

#include "libc/malloc_state.h"
#include "modules/address_space.h"

/** The pointers last until the version of the address space changes. */
struct allocators {
    const struct loaded_module *glibc; /* or a static program with glibc's malloc; or NULL */

    const char *other;       /* such as "jemalloc", or NULL */
    bool other_has_malloc;   /* and not just functions under names of its own */
    uint64_t other_total;    /* where it counts the bytes that it has from the system, or 0 */
    bool has_unknown_malloc; /* some module has one, which may only pass calls on to glibc's */
    bool has_preload;        /* a libattach-prof.so that can follow blocks */
};

struct allocators allocators_find(const struct address_space *space);

/** For the malloc of @allocators->glibc, which must be set. */
struct malloc_state allocators_glibc_state(const struct allocators *allocators,
                                           const struct page_source *memory);

/** Whether glibc's malloc, which has @bytes from the system, has a part in serving the process. */
static inline bool allocators_use_glibc(const struct allocators *allocators, uint64_t bytes)
{
    return bytes || !(allocators->other_has_malloc || allocators->has_unknown_malloc);
}
