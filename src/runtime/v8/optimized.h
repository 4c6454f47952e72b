/* Names the calls at a pc in code from Maglev or TurboFan, which inline other functions. */
#pragma once

#include "runtime/v8/deopt_data.h"
#include "unwind/frame_step.h"

/** Set the first field; the rest start zeroed. */
struct v8_optimized {
    struct v8_functions *functions;
    VEC(struct v8_unit) units;
    struct int_map by_start;
    size_t bytes;
};

/** What a snapshot says of a frame. */
struct v8_sighting {
    uint64_t address;
    bool is_return_address, callee_had_frame;
    uint64_t shared; /* of its closure, or 0 */
};

/** Append to @locations. False if nothing proves that the code was there at the sighting. */
bool v8_optimized_name(struct v8_optimized *optimized, const struct v8_deopt_data *data,
                       const struct v8_sighting *sighting, step_locations *locations);

/** Leaves it empty and usable. */
void v8_optimized_free(struct v8_optimized *optimized);
