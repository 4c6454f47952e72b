/* Allocation sites from the memory profile that Go's runtime keeps for runtime/pprof. */
#pragma once

#include "alloc/site_totals.h"

extern const struct site_totals_source go_memory_profile;
