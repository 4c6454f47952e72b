/* Names the calls at a pc in code from Maglev or TurboFan, which inline other functions. */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"
#include "unwind/frame_step.h"

/** A zeroed one is empty. */
struct v8_optimized {
    VEC(struct v8_unit) units;
    struct int_map by_start;
    size_t bytes;
};

/** What a snapshot says of a frame. */
struct v8_sighting {
    uint64_t address;
    bool is_return_address;
    uint64_t shared; /* of its closure, or 0 */
    int64_t time_ns;
};

/** The SharedFunctionInfo that the optimized @code was compiled from, or 0. */
uint64_t v8_optimized_shared(const struct v8_heap *heap, const struct v8_code *code);

/** Append to @locations. False if nothing proves that @code is what was there at the sighting. */
bool v8_optimized_name(struct v8_optimized *optimized, struct v8_functions *functions,
                       const struct v8_heap *heap, const struct v8_code *code,
                       const struct v8_sighting *sighting, step_locations *locations);

/** Leaves it empty and usable. */
void v8_optimized_free(struct v8_optimized *optimized);
