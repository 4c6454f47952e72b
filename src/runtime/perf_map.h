/* Perf map files: a line "START SIZE name" for each piece of JIT code, in hexadecimal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/debug_budget.h"
#include "util/macros.h"

/** Longer lines are skipped, and of a longer file only the end is read. */
#define PERF_MAP_MAX_LINE_BYTES (64 * KIB)
#define PERF_MAP_MAX_BYTES GIB

struct perf_map_query {
    uint64_t address;
    uint32_t tag; /* for the caller */
    char *name;   /* the answer, which the caller frees; NULL to begin with */
};

/**
 * Answer @queries, which get sorted by address, in one pass over the file @fd. Later lines win.
 * Malformed lines are skipped, and so is a last line that is still being written. What a limit
 * cuts short is noted in @account, which may be NULL.
 */
void perf_map_search(int fd, struct perf_map_query *queries, size_t count,
                     struct debug_account *account);
