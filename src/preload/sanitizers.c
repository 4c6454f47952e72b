/* SPDX-License-Identifier: MIT */
#include "sanitizers.h"

#include <dlfcn.h>

#include "next.h"

bool has_hidden_sanitizer(void)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    return program && in_same_module(dlsym(program, "malloc"), dlsym(program, "sigaction"));
}

EXPORT const char *__asan_default_options(void);

/*
 * A shared AddressSanitizer ends the program unless it is the first library, for fear that another
 * takes calls away from it. We pass them all on.
 */
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
