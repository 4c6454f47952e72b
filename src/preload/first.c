/* SPDX-License-Identifier: MIT */
#include "first.h"

#include <dlfcn.h>

#include "sites.h"

void *first_find(const char *name)
{
    /* Linked with -Bsymbolic, we would find ourselves first through RTLD_DEFAULT. */
    void *program = dlopen(NULL, RTLD_LAZY);
    return program ? dlsym(program, name) : NULL;
}

void first_free(void *block)
{
    static void (*known)(void *);
    void (*function)(void *) = LOAD(known);
    if (!function)
        STORE(known, function = (void (*)(void *))first_find("free"));
    if (function)
        function(block);
}

/* Its address would not tell: it may be a stub in the program, or a wrapper that calls us. */
bool first_bypasses_us(void)
{
    void *(*first_malloc)(size_t) = (void *(*)(size_t))first_find("malloc");
    int64_t before = bytes_until_sample;
    void *block = first_malloc ? first_malloc(1) : NULL;
    bool is_bypassed = block && bytes_until_sample == before;
    first_free(block);
    return is_bypassed;
}
