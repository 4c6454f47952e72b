/* Which method an interpreted frame runs, and where in it. */
#pragma once

#include "runtime/hotspot/callers.h"

#define HOTSPOT_MAX_INTERPRETED_BYTES MIB

/** The location of the interpreted frame at @fp, or PROFILE_NONE if that seems to be none. */
uint32_t hotspot_locate_interpreted(const struct hotspot_search *search, uint64_t fp);
