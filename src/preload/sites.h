/* SPDX-License-Identifier: MIT */
/*
 * preload/ runs inside the target. malloc.c and operators.c stand in for the allocator, pass each
 * call on (next.h) and report it here. This counts it and, while a tool holds a lease (lease.h),
 * copies the stacks of some (thinning.h) into the ring that the tool reads (writer.h, shared.h).
 * For -m leak their blocks stay in a table (blocks.h) until they are freed, and sites that keep
 * their blocks (site_key.h, survival.h) are sampled more densely than those that free them.
 */
#pragma once

#include "attach-prof/counters.h"
#include "next.h"

/* The stack pointer of our caller. Where clang has the first of these, its second gives the frame.
 */
#ifdef __has_builtin
#if __has_builtin(__builtin_sponentry)
#define FRAME_END() __builtin_sponentry()
#endif
#endif
#ifndef FRAME_END
#define FRAME_END() __builtin_dwarf_cfa()
#endif

/** How many more bytes this thread may allocate before sites_consider() wants to be called. */
INTERNAL extern __thread int64_t bytes_until_sample;

/**
 * Perhaps sample the @block of @size bytes that used up bytes_until_sample. The other arguments
 * describe the frame of the function that the program called.
 */
INTERNAL void sites_consider(void *block, size_t size, void *return_address, void *frame_end,
                             void *frame);

/** Have this thread's next allocation check the lease, and start sampling afresh. */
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
        sites_consider(block, size, __builtin_return_address(0), FRAME_END(),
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

/**
 * Likewise for an aligned block. musl cuts one out of a larger block from our malloc(), which must
 * not be followed: no free() will ever have its address.
 */
#define COUNTED_ALIGNED(call)                                                                      \
    ({                                                                                             \
        struct attach_prof_counters before_ = attach_prof_counters;                                \
        int64_t until_sample_ = bytes_until_sample;                                                \
        bytes_until_sample = INT64_MAX;                                                            \
        void *block_ = (call);                                                                     \
        attach_prof_counters = before_;                                                            \
        bytes_until_sample = until_sample_;                                                        \
        count_allocation(block_);                                                                  \
    })
