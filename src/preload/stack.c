/* SPDX-License-Identifier: MIT */
/*
 * Where the calling thread's stack ends. pthread_getattr_np() would know, but it allocates while it
 * holds a lock, and makes system calls that a sandbox may punish.
 */
#include <pthread.h>
#include <sys/auxv.h>

#include "stack.h"

/** The kernel maps nothing else this close below the first stack, unless it is told to. */
#define FIRST_STACK_GAP ((uintptr_t)64 << 20)

#ifdef __GLIBC__
#define DESCRIPTOR_BYTES 2048
#else
#define DESCRIPTOR_BYTES 128
#endif

static bool is_page_aligned(uintptr_t address)
{
    return address % SMALLEST_PAGE == 0;
}

/**
 * libc puts a thread's descriptor at the top of the block that holds its stack, and notes the start
 * and size of that block in it, side by side. Returns the start, or 0.
 */
static uintptr_t find_stack_block(const uintptr_t *descriptor)
{
    uintptr_t self = (uintptr_t)descriptor;
    for (size_t i = 0; i + 1 < DESCRIPTOR_BYTES / sizeof(uintptr_t); i++) {
        uintptr_t start = descriptor[i], end = start + descriptor[i + 1];
        if (start && start < self && self < end && end - self <= SMALLEST_PAGE &&
            is_page_aligned(start) && is_page_aligned(end))
            return start;
    }
    return 0;
}

size_t stack_extent(uintptr_t stack_pointer)
{
    /* The kernel puts these bytes just above the program's arguments, at the top of its stack. */
    static uintptr_t known_top;
    uintptr_t first_top = LOAD(known_top);
    if (!first_top)
        STORE(known_top, first_top = getauxval(AT_RANDOM));
    if (stack_pointer < first_top && first_top - stack_pointer < FIRST_STACK_GAP)
        return first_top - stack_pointer;

    static __thread uintptr_t block;
    uintptr_t top = (uintptr_t)pthread_self();
    if (!block)
        block = find_stack_block((const uintptr_t *)top);
    return block && block <= stack_pointer && stack_pointer < top ? top - stack_pointer : 0;
}
