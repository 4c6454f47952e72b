/* SPDX-License-Identifier: MIT */
/*
 * Behind operator new or an xmalloc(), every allocation has the same return address. The next ones
 * lie a few words up the stack, so the key takes in the first words there that point into code. For
 * code from dlopen(), which is not recognized, it has the depth of the stack and the block's size.
 */
#include "site_key.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "stack.h"

#define SEARCHED_WORDS 24
#define CALLERS 2

/** Sizes within a factor of 16 count as alike. */
#define SIZE_CLASS_BITS 4

struct range {
    uintptr_t start, size;
};

/* The second has the libraries' data in it too, but no heap or stack. */
static struct range program, libraries;

static void widen(struct range *range, uintptr_t start, uintptr_t end)
{
    if (range->size) {
        end = MAX(end, range->start + range->size);
        start = MIN(start, range->start);
    }
    STORE(range->start, start);
    STORE(range->size, end - start);
}

static int add_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    uintptr_t headers = (uintptr_t)module->dlpi_phdr;
    /* The vDSO may lie beyond the stack. */
    if (headers - getauxval(AT_SYSINFO_EHDR) < SMALLEST_PAGE)
        return 0;
    struct range *range = program.size ? &libraries : &program;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            widen(range, start, start + segment->p_memsz);
    }
    return 0;
}

void site_key_prepare(void)
{
    dl_iterate_phdr(add_module, NULL);
}

static bool holds(struct range range, uintptr_t address)
{
    return address - range.start < range.size;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return ((hash >> 32 | hash << 32) ^ value) * HASH_FACTOR;
}

uint64_t site_key(const struct caller *caller, size_t size)
{
    size_t depth = stack_extent(caller->stack_pointer);
    uint64_t key = mix(mix(0, caller->return_address), depth);
    key = mix(key, (unsigned)__builtin_clzll(size | 1) / SIZE_CLASS_BITS);

    const uintptr_t *words = (const uintptr_t *)caller->stack_pointer;
    size_t readable = depth ? depth : -caller->stack_pointer % SMALLEST_PAGE;
    size_t count = MIN(readable / sizeof(*words), SEARCHED_WORDS);
    struct range first = {LOAD(program.start), LOAD(program.size)};
    struct range second = {LOAD(libraries.start), LOAD(libraries.size)};
    /* A return address may be signed, in bits above those that any code has. */
    uintptr_t ends = (first.start + first.size) | (second.start + second.size);
    uintptr_t address_bits = UINTPTR_MAX >> __builtin_clzll(ends | 1);
    for (size_t i = 0, found = 0; i < count && found < CALLERS; i++) {
        uintptr_t address = words[i] & address_bits;
        if (holds(first, address) || holds(second, address)) {
            key = mix(key, address);
            found++;
        }
    }
    return key;
}
