/* SPDX-License-Identifier: MIT */
/*
 * Where the calling thread's stack ends. pthread_getattr_np() would know, but it allocates while it
 * holds a lock, and makes system calls that a sandbox may punish.
 */
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "stack.h"

/** The kernel maps nothing else this close below the first stack, unless it is told to. */
#define FIRST_STACK_GAP ((uintptr_t)64 << 20)

#ifdef __GLIBC__
#define DESCRIPTOR_BYTES 2048
#else
#define DESCRIPTOR_BYTES 128
#endif

/** libc's spare thread-local storage and its other data, and the rounding to the largest page. */
#define VARIABLES_SLACK ((uintptr_t)128 << 10)

/** At least what the modules that were loaded at the start have in each thread. */
static uintptr_t variables_bytes;

static __thread uintptr_t block;

static int add_variables(struct dl_phdr_info *module, size_t size, void *sum)
{
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_TLS)
            *(uintptr_t *)sum += segment->p_memsz + 2 * segment->p_align;
    }
    return 0;
}

void stack_prepare(void)
{
    uintptr_t sum = 0;
    dl_iterate_phdr(add_variables, &sum);
    STORE(variables_bytes, sum);
}

static bool is_page_aligned(uintptr_t address)
{
    return address % SMALLEST_PAGE == 0;
}

/**
 * libc puts a thread's descriptor at the top of the block that holds its stack, and notes the start
 * and size of that block in it, side by side. On some machines the thread's variables, and so ours,
 * lie above it. Returns the start, or 0.
 */
static uintptr_t find_stack_block(const uintptr_t *descriptor)
{
    uintptr_t self = (uintptr_t)descriptor, last = MAX(self, (uintptr_t)&block);
    uintptr_t reach = last == self ? SMALLEST_PAGE : LOAD(variables_bytes) + VARIABLES_SLACK;
    for (size_t i = 0; i + 1 < DESCRIPTOR_BYTES / sizeof(uintptr_t); i++) {
        uintptr_t start = descriptor[i], end = start + descriptor[i + 1];
        if (start && start < self && last < end && end - self <= reach && is_page_aligned(start) &&
            is_page_aligned(end))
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

    uintptr_t top = (uintptr_t)pthread_self();
    if (!block)
        block = find_stack_block((const uintptr_t *)top);
    return block && block <= stack_pointer && stack_pointer < top ? top - stack_pointer : 0;
}
