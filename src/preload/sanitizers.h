/* SPDX-License-Identifier: MIT */
/*
 * A sanitizer brings its own allocator, and stands in for much of libc. It allocates while it
 * starts up, when most of those stand-ins would crash. So beside one, we only pass calls on.
 */
#pragma once

#include "macros.h"

/** Every sanitizer that has an allocator defines this. The one for undefined behaviour does not. */
__attribute__((weak, visibility("default"))) size_t
__sanitizer_get_allocated_size(const volatile void *block);

/** Right from the first call on, since the loader has answered it. */
ALWAYS_INLINE bool has_sanitizer(void)
{
    return __sanitizer_get_allocated_size != NULL;
}

/** gcc's static runtimes hide that function. They come before us, so no call reaches us anyway. */
INTERNAL bool has_hidden_sanitizer(void);
