/*
 * How each kind of frame is left on this architecture, in x86_64_steps.c or aarch64_steps.c.
 * Each function that succeeds has put the caller's registers in the step.
 */
#pragma once

#include "runtime/hotspot/callers.h"

extern const struct hotspot_steps {
    bool (*leave_gap)(struct hotspot_search *search, const struct hotspot_gap *gap);
    bool (*leave_interpreted)(struct hotspot_search *search, uint64_t fp);
    bool (*leave_call_stub)(struct hotspot_search *search);

    /** A compiled frame by its shape, which is known, or else by the size on record. */
    bool (*leave_by_shape)(struct hotspot_search *search, const struct hotspot_site *site);
    bool (*leave_by_size)(struct hotspot_search *search, const struct hotspot_site *site);

    /** Also an adapter, or the wrapper of a native method. */
    bool (*leave_stub)(struct hotspot_search *search, const struct hotspot_site *site);
} hotspot_steps;
