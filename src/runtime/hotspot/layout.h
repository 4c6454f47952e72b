/* Where HotSpot keeps what we read, from the table that it exports for its serviceability agent. */
#pragma once

#include "alloc/source.h"

#define HOTSPOT_TABLE_SYMBOL "gHotSpotVMStructs"

enum hotspot_field {
    HOTSPOT_THREAD_LIST, /* a static field: its address, where the others are offsets */
    HOTSPOT_LIST_LENGTH,
    HOTSPOT_LIST_THREADS,
    HOTSPOT_OS_THREAD,
    HOTSPOT_THREAD_ID,
    HOTSPOT_ALLOCATED_BYTES,
    HOTSPOT_TLAB,
    HOTSPOT_TLAB_START,
    HOTSPOT_TLAB_TOP,
    HOTSPOT_TLAB_END,
    HOTSPOT_FIELD_COUNT,
};

/** Fill @fields from the libjvm @module. Fails until the library's initializers have run. */
struct error *hotspot_layout_read(struct process *process, const struct loaded_module *module,
                                  uint64_t fields[static HOTSPOT_FIELD_COUNT]);
