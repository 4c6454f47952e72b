/* Runs libiberty's demanglers, which trust their input, within bounds of output, stack and time. */
#pragma once

#include "util/macros.h"

/** No longer name is read, and none is made. */
#define DEMANGLER_MAX_BYTES (64 * KIB)

enum mangling {
    MANGLING_CXX,
    MANGLING_CXX_NAME, /* reads no further than to the parameters */
    MANGLING_RUST,
    MANGLING_D,
};

/**
 * The readable form of @name, which the caller frees, or NULL. Adds one to *@timeouts if the name
 * was given up for the CPU time that it took. Uses ITIMER_PROF and its signal.
 */
char *demangler_run(enum mangling mangling, const char *name, unsigned *timeouts);
