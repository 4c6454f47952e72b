/* SPDX-License-Identifier: MIT */
/* Tells allocation sites apart well enough to sample each at its own rate, without a stack walk. */
#pragma once

#include "macros.h"

/** The state in which the allocator's caller resumes. */
struct caller {
    uintptr_t return_address, stack_pointer, frame_pointer;
};

/** Learn where the program's code is. Takes the loader's lock, so call it from a constructor. */
INTERNAL void site_key_prepare(void);

/** A hash, whose high bits are the best, of who allocates @size bytes. */
INTERNAL uint64_t site_key(const struct caller *caller, size_t size);
