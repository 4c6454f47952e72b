/* SPDX-License-Identifier: MIT */
/* The malloc family, counted. libc builds reallocarray(), strdup() and the like on these. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "sites.h"

ATTACH_PROF_DEFINE_COUNTERS;

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

EXPORT void *malloc(size_t size)
{
    return next_ready() ? count_allocation(next.malloc(size)) : NULL;
}

/* Apart, so that the common case of free() needs no stack frame. */
static __attribute__((noinline)) void free_any(void *block)
{
    if (!block || !next_ready())
        return;
    attach_prof_counters.freed_bytes += next.malloc_usable_size(block);
    next.free(block);
}

EXPORT void free(void *block)
{
    if (LIKELY(block) && has_glibc_size(block)) {
        attach_prof_counters.freed_bytes += glibc_size(block);
        next.free(block);
    } else {
        free_any(block);
    }
}

EXPORT void *calloc(size_t count, size_t size)
{
    return next_ready() ? COUNTED(next.calloc(count, size)) : NULL;
}

EXPORT void *realloc(void *block, size_t size)
{
    if (!next_ready())
        return NULL;
    size_t old_size = block ? block_size(block) : 0;
    uint64_t freed_before = attach_prof_counters.freed_bytes;
    void *moved = COUNTED(next.realloc(block, size));
    /* NULL leaves the block alone, unless the size was 0. Our free() may have seen it go. */
    if ((moved || !size) && attach_prof_counters.freed_bytes == freed_before)
        attach_prof_counters.freed_bytes += old_size;
    return moved;
}

EXPORT int posix_memalign(void **block_ret, size_t alignment, size_t size)
{
    int error = ENOMEM;
    if (next_ready())
        COUNTED((error = next.posix_memalign(block_ret, alignment, size)) ? NULL : *block_ret);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return next_ready() ? COUNTED(next.aligned_alloc(alignment, size)) : NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return next_ready() ? COUNTED(next.memalign(alignment, size)) : NULL;
}

EXPORT void *valloc(size_t size)
{
    return next_ready() ? COUNTED(next.valloc(size)) : NULL;
}

#ifdef __GLIBC__
/* jemalloc 5.3.0 has no pvalloc(), and cannot measure or free a block that came from glibc's. */
EXPORT void *pvalloc(size_t size)
{
    size_t page = (size_t)getpagesize(), padded;
    if (!next_ready() || __builtin_add_overflow(size, page - 1, &padded)) {
        errno = ENOMEM;
        return NULL;
    }
    return COUNTED(next.memalign(page, padded & ~(page - 1)));
}
#endif

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
