/* What is known of each pc in compiled code or a stub. It is kept while its blob stays in place. */
#pragma once

#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/methods.h"

#define HOTSPOT_CACHED_SITES 16384

struct hotspot_site {
    uint64_t pc;
    bool is_return;
    struct hotspot_blob blob;
    int64_t since_ns; /* the time of a snapshot that is known to have been in this very blob */

    uint32_t location;
    bool is_in_doubt;    /* other code may have been here at the time of the snapshot */
    bool has_point;      /* so the frame has the size that is on record */
    bool follows_call;   /* or is a return address for some other reason */
    bool is_trampoline;  /* of a method: its frame may be the caller, and the callee has none */
    bool may_hide_calls; /* it is in a loop without points, whose source has calls */
    bool awaits_deopt;   /* the true pc is in the frame, */
    int32_t original_pc; /* this far from the stack pointer */
    struct hotspot_shape shape;
};

/** Set the first four fields; the rest start zeroed. */
struct hotspot_sites {
    const struct hotspot_code_cache *cache;
    struct hotspot_methods *methods;
    int version;
    bool has_all_points; /* as under -XX:+DebugNonSafepoints */
    struct hotspot_site cached[HOTSPOT_CACHED_SITES];
};

/** False if @pc is in no blob, or its blob makes no sense. */
bool hotspot_site_at(struct hotspot_sites *sites, uint64_t pc, bool is_return,
                     struct hotspot_site *site_ret);
