/* SPDX-License-Identifier: MIT */
#include "first.h"

#include <dlfcn.h>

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
