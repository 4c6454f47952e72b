/* SPDX-License-Identifier: MIT */
#include "sanitizers.h"

#include "first.h"
#include "next.h"

bool has_hidden_sanitizer(void)
{
    return in_same_module(first_find("malloc"), first_find("sigaction"));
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
