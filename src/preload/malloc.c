/* SPDX-License-Identifier: MIT */
/* The malloc family, counted. libc builds reallocarray(), strdup() and the like on these. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "blocks.h"
#include "first.h"
#include "sites.h"

ATTACH_PROF_DEFINE_COUNTERS;

/* libc's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* As a function's last act, this leaves no frame of ours in a sanitizer's reports. */
#define UNCOUNTED(call) (next_is_untouched() ? (call) : NULL)

EXPORT void *malloc(size_t size)
{
    return next_ready() ? count_allocation(next.malloc(size)) : UNCOUNTED(next.malloc(size));
}

/* Apart, so that the common case of free() needs no stack frame. */
static NOINLINE void free_any(void *block)
{
    if (!block)
        return;
    if (next_ready()) {
        if (blocks_may_have(block))
            blocks_remove(block);
        attach_prof_counters.freed_bytes += block_size(block);
    } else if (!next_is_untouched()) {
        return;
    }
    next.free(block);
}

EXPORT void free(void *block)
{
    if (LIKELY(block) && has_glibc_size(block) && !blocks_may_have(block)) {
        attach_prof_counters.freed_bytes += glibc_size(block);
        next.free(block);
    } else {
        free_any(block);
    }
}

/*
 * C23's. An allocator's own would free a block behind our back, and it would pass for a leak. A
 * program with its own free() counts on these to call it, as glibc's do.
 */
EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

void free_sized(void *block, size_t size)
{
    (void)size;
    first_free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment, (void)size;
    first_free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return next_ready() ? COUNTED(next.calloc(count, size)) : UNCOUNTED(next.calloc(count, size));
}

EXPORT void *realloc(void *block, size_t size)
{
    if (!next_ready())
        return UNCOUNTED(next.realloc(block, size));
    size_t old_size = block ? block_size(block) : 0;
    uint64_t freed_before = attach_prof_counters.freed_bytes;
    /* Another thread may be given the old address before the call returns. */
    uint64_t *followed = blocks_may_have(block) ? blocks_suspend(block) : NULL;
    void *moved = COUNTED(next.realloc(block, size));
    /* NULL leaves the block alone, unless the size was 0. Our free() may have seen it go. */
    bool is_freed = moved || !size;
    if (UNLIKELY(followed))
        blocks_settle(followed, is_freed);
    if (is_freed && attach_prof_counters.freed_bytes == freed_before)
        attach_prof_counters.freed_bytes += old_size;
    return moved;
}

EXPORT int posix_memalign(void **block_ret, size_t alignment, size_t size)
{
    if (!next_ready())
        return next_is_untouched() ? next.posix_memalign(block_ret, alignment, size) : ENOMEM;
    int error;
    COUNTED_ALIGNED((error = next.posix_memalign(block_ret, alignment, size)) ? NULL : *block_ret);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return next_ready() ? COUNTED_ALIGNED(next.aligned_alloc(alignment, size))
                        : UNCOUNTED(next.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return next_ready() ? COUNTED_ALIGNED(next.memalign(alignment, size))
                        : UNCOUNTED(next.memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
    return next_ready() ? COUNTED_ALIGNED(next.valloc(size)) : UNCOUNTED(next.valloc(size));
}

#ifdef __GLIBC__
/* jemalloc 5.3.0 has no pvalloc(), and cannot measure or free a block that came from glibc's. */
EXPORT void *pvalloc(size_t size)
{
    if (!next_ready())
        return UNCOUNTED(next.pvalloc(size));
    size_t page = (size_t)getpagesize(), padded;
    if (__builtin_add_overflow(size, page - 1, &padded)) {
        errno = ENOMEM;
        return NULL;
    }
    return COUNTED_ALIGNED(next.memalign(page, padded & ~(page - 1)));
}
#endif

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
