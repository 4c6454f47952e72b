/* SPDX-License-Identifier: MIT */
/* Finds the allocator that is next in line: libc's, or one that is linked or preloaded after us. */
#include <dlfcn.h>
#include <errno.h>

#include "next.h"
#include "sanitizers.h"

struct allocator next;
enum next_state next_state;

#define FIND(function) (next.function = (__typeof__(next.function))dlsym(RTLD_NEXT, #function))

bool in_same_module(const void *first, const void *second)
{
    Dl_info one, other;
    return first && dladdr(first, &one) && dladdr(second, &other) &&
           one.dli_fbase == other.dli_fbase;
}

/** With memory tagging, to read a block's header through the block's address is a fault. */
static bool is_tagged(const void *block)
{
    return (uintptr_t)block >> 56;
}

/** Try our reading of glibc's headers on real blocks, rather than trust every future release. */
static bool has_glibc_headers(void)
{
    if (!in_same_module(dlsym(RTLD_NEXT, "gnu_get_libc_version"), (const void *)next.malloc))
        return false;
    bool agrees = true;
    for (size_t size = 1; agrees && size <= 4096; size *= 64) {
        size_t *block = next.malloc(size);
        agrees = block && !is_tagged(block) && glibc_size(block) == next.malloc_usable_size(block);
        next.free(block);
    }
    return agrees;
}

/* Threads that race here store the same values, so there is no lock for fork() to leave held. */
enum next_state next_find(void)
{
    enum next_state state = ACQUIRE(next_state);
    if (state != NEXT_UNKNOWN)
        return state;
    /* Volatile, because dlsym() is declared not to call back into this file, yet does. */
    static __thread volatile bool searching;
    if (searching) {
        /* Before glibc 2.34 dlsym() allocates, and makes do with a static buffer if it cannot. */
        errno = ENOMEM;
        return NEXT_UNKNOWN;
    }
    int saved_errno = errno;
    searching = true;
    FIND(malloc);
    FIND(free);
    FIND(malloc_usable_size);
    FIND(calloc);
    FIND(realloc);
    FIND(posix_memalign);
    FIND(aligned_alloc);
    FIND(memalign);
    FIND(valloc);
    if (has_sanitizer()) {
        FIND(pvalloc);
        state = NEXT_UNTOUCHED;
    } else {
        RELEASE(next.has_glibc_headers, has_glibc_headers());
        /* musl lacks some of those names. The program must not find our failure in dlerror(). */
        dlerror();
        state = NEXT_COUNTED;
    }
    searching = false;
    RELEASE(next_state, state);
    errno = saved_errno;
    return state;
}
