/* SPDX-License-Identifier: MIT */
/*
 * What the files of libattach-prof.so share. The library stands in for functions that take no
 * context, so unlike the tool it keeps its state in globals.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "attach-prof/counters.h"
#include "ring.h"

#define SMALLEST_PAGE ((uintptr_t)4096)

#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)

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

/** How many more bytes this thread may allocate before sites_consider() wants a look. */
INTERNAL extern __thread int64_t bytes_until_sample;

/**
 * Perhaps sample the allocation of @size bytes that used up bytes_until_sample. The other arguments
 * describe the frame of the function that the program called.
 */
INTERNAL void sites_consider(size_t size, void *return_address, void *frame_end, void *frame);

/** Have this thread's next allocation look at the lease, and start sampling afresh. */
INTERNAL void sites_restart(void);

/**
 * Count a new @block, unless it is NULL, and return it. Must be inlined into the function that the
 * program called: a sample begins at that function's caller, and shows no frame of ours.
 */
ALWAYS_INLINE void *count_allocation(void *block)
{
    if (UNLIKELY(!block))
        return NULL;
    size_t size = block_size(block);
    attach_prof_counters.allocated_bytes += size;
    attach_prof_counters.allocations++;
    bytes_until_sample -= (int64_t)size;
    if (UNLIKELY(bytes_until_sample < 0))
        sites_consider(size, __builtin_return_address(0), __builtin_dwarf_cfa(),
                       __builtin_frame_address(0));
    return block;
}

/** Count the block that @call returns, unless the allocator got it through our own malloc(). */
#define COUNTED(call)                                                                              \
    ({                                                                                             \
        uint64_t before_ = attach_prof_counters.allocations;                                       \
        void *block_ = (call);                                                                     \
        attach_prof_counters.allocations == before_ ? count_allocation(block_) : block_;           \
    })

/** How many bytes from @stack_pointer up belong to this thread's own stack. 0 on any other. */
INTERNAL size_t stack_extent(uintptr_t stack_pointer);

/** Whether a reader holds the lease at @now_ns. */
INTERNAL bool lease_is_held(int64_t now_ns);

/** The monotonic clock. */
INTERNAL int64_t lease_clock_ns(void);

INTERNAL extern struct site_ring site_ring;
