/* SPDX-License-Identifier: MIT */
/* The allocator that is next in line, to which every call is passed on. */
#pragma once

#include "macros.h"

/** The allocator that the program would use without us. */
struct allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    size_t (*malloc_usable_size)(void *block);
    bool has_glibc_headers; /* set after all the functions */
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block_ret, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
};

INTERNAL extern struct allocator next;
INTERNAL extern bool next_is_known;

/** Fill in `next`. False for an allocation that the search itself makes, which must fail. */
INTERNAL bool next_find(void);

ALWAYS_INLINE bool next_ready(void)
{
    return LIKELY(__atomic_load_n(&next_is_known, __ATOMIC_ACQUIRE)) || next_find();
}

/** Whether one library holds both addresses. @first may be NULL. */
INTERNAL bool in_same_module(const void *first, const void *second);

/** glibc keeps a block's size in the word before it, with flags in the low bits. */
#define GLIBC_SIZE_FLAGS ((size_t)7)
#define GLIBC_IS_MAPPED ((size_t)2)

/** Whether glibc_size() applies. Calling glibc's function would cost more than all our counting. */
ALWAYS_INLINE bool has_glibc_size(const size_t *block)
{
    return LIKELY(__atomic_load_n(&next.has_glibc_headers, __ATOMIC_ACQUIRE)) &&
           LIKELY(!(block[-1] & GLIBC_IS_MAPPED));
}

ALWAYS_INLINE size_t glibc_size(const size_t *block)
{
    return (block[-1] & ~GLIBC_SIZE_FLAGS) - sizeof(size_t);
}

/** malloc_usable_size() */
ALWAYS_INLINE size_t block_size(void *block)
{
    return has_glibc_size(block) ? glibc_size(block) : next.malloc_usable_size(block);
}
