/* The source position table of optimized code, for what it says about inlining. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

#define V8_NOT_INLINED (-1)

/** From this offset to the next run's, the instructions are those of one inlined call. */
struct v8_run {
    uint32_t offset;
    int32_t inlining;
};

typedef VEC(struct v8_run) v8_runs;

/** The number of the inlined call that a source @position lies in, or V8_NOT_INLINED. */
static inline int32_t v8_position_inlining(uint64_t position)
{
    return (int32_t)(position >> 31 & 0xffff) - 1;
}

/** Append the runs in the @size bytes of @table. False if it is damaged. */
bool v8_positions_decode(const void *table, size_t size, v8_runs *runs);

/** The inlined call that the instruction at @offset belongs to, or V8_NOT_INLINED. */
int32_t v8_runs_find(const v8_runs *runs, uint32_t offset);
