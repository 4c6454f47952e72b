/* One frame of a walk: naming it, and finding its caller. */
#pragma once

#include "runtime/dotnet/sites.h"

/** Set the first two fields; the rest start zeroed. */
struct dotnet_walker {
    struct dotnet_sites *sites;
    uint64_t hijack;        /* in the process; see dotnet_unwind_find_hijack() */
    int64_t time_ns;        /* of the snapshot */
    size_t depth_of_caller; /* the frame that our last step led to, or 0 */
};

enum step_verdict dotnet_step(struct dotnet_walker *walker, struct frame_step *step);
