/* SPDX-License-Identifier: MIT */
#pragma once

#include "macros.h"

/** Takes the loader's lock, so call it from a constructor. */
INTERNAL void stack_prepare(void);

/** How many bytes from @stack_pointer up belong to this thread's own stack. 0 on any other. */
INTERNAL size_t stack_extent(uintptr_t stack_pointer);
