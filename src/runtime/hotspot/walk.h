/* Steps from a frame in HotSpot's code to its caller. hotspot.c tells how the frames lie. */
#pragma once

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/sites.h"

struct hotspot_walker {
    const struct hotspot_interpreter *interpreter;
    struct hotspot_sites *sites;

    /* Of the walk in progress. */
    bool is_deoptimizing; /* the last frame was that stub, or one that it is filling in */
    bool may_hide_calls;  /* said of its innermost frame */
};

/** For a frame in the code cache. */
enum step_verdict hotspot_step(struct hotspot_walker *walker, struct frame_step *step);
