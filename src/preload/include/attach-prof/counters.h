/* SPDX-License-Identifier: MIT */
/*
 * Per-thread allocation counters that attach-prof reads from outside the process.
 * There is nothing to link. See attach_prof_counters(3).
 */
#ifndef ATTACH_PROF_COUNTERS_H
#define ATTACH_PROF_COUNTERS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Each field only grows. Count allocated and freed bytes by the same measure. */
struct attach_prof_counters {
    uint64_t allocated_bytes;
    uint64_t freed_bytes;
    uint64_t allocations;
};

extern __thread struct attach_prof_counters attach_prof_counters;

#ifdef __cplusplus
}
#endif

/**
 * Defines the variable: write it, with a semicolon, in one source file. "used" keeps the optimizer
 * from dropping counters that the program never reads, and "protected" keeps a library's counters
 * apart from those of libattach-prof.so.
 */
#define ATTACH_PROF_DEFINE_COUNTERS                                                                \
    __attribute__((                                                                                \
        used, visibility("protected"))) __thread struct attach_prof_counters attach_prof_counters

#endif
