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
    void *(*pvalloc)(size_t size); /* only a sanitizer's */
};

INTERNAL extern struct allocator next;

enum next_state {
    NEXT_UNKNOWN, /* for an allocation that the search itself makes, which must fail */
    NEXT_COUNTED,
    NEXT_UNTOUCHED, /* it is a sanitizer's: calls are passed on, and nothing else is done */
};

INTERNAL extern enum next_state next_state;

/** Fill in `next`, unless that has been done. */
INTERNAL enum next_state next_find(void);

/** Whether `next` is filled in, and its blocks are to be counted. */
ALWAYS_INLINE bool next_ready(void)
{
    return LIKELY(ACQUIRE(next_state) == NEXT_COUNTED) || next_find() == NEXT_COUNTED;
}

/** Where next_ready() was false: whether `next` can be called all the same. */
ALWAYS_INLINE bool next_is_untouched(void)
{
    return ACQUIRE(next_state) == NEXT_UNTOUCHED;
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
