/* SPDX-License-Identifier: MIT */
/*
 * The allocator that is first in line, which the program calls. That is this library, unless the
 * program has its own or another comes earlier in LD_PRELOAD.
 */
#pragma once

#include "macros.h"

/** The definition of @name that the program gets, or NULL. */
INTERNAL void *first_find(const char *name);

/** The free() that the program calls. */
INTERNAL void first_free(void *block);
