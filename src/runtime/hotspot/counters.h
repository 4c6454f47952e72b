/* The bytes of a thread's retired allocation buffers, and the used part of its TLAB. */
#pragma once

#include "alloc/source.h"

extern const struct alloc_source hotspot_counters;
