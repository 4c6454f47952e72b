/*
 * The monitors of `synchronized`. One that a thread waits for has been inflated to an
 * ObjectMonitor, which is outside the heap and stays where it is. Its owner field has one of these:
 *
 * - the owner's JavaThread, or from Java 24 the id of the Thread that is mounted there;
 * - an address in the owner's stack, if that took the lock before it was inflated;
 * - a mark that says "anonymous" in that same case, from Java 21. The owner then has the object on
 *   its lock stack, or a second field has the address in its stack.
 */
#pragma once

#include "runtime/hotspot/heap.h"
#include "util/hash.h"

#define HOTSPOT_RECENT_MONITORS 64

/** Set the first two fields; the rest start zeroed. */
struct hotspot_monitors {
    const struct hotspot_heap *heap;
    struct catalog *catalog;
    struct int_map owners; /* the JavaThread that each value of the field last stood for */
    int64_t owners_since_ns;
    struct hotspot_recent_monitor {
        struct lock lock;
        int64_t read_ns;
    } recent[HOTSPOT_RECENT_MONITORS];
};

void hotspot_monitors_free(struct hotspot_monitors *monitors);

/** The JavaThread that holds @monitor, or 0. The heap is left alone unless @may_read_heap. */
uint64_t hotspot_monitor_owner(struct hotspot_monitors *monitors, uint64_t monitor,
                               bool may_read_heap);

/** @monitor as a lock, less its owner. Without the heap, it has a type only if it just had. */
struct lock hotspot_monitor_describe(struct hotspot_monitors *monitors, uint64_t monitor,
                                     bool may_read_heap);

/** What was just read of @monitor may be wrong. */
void hotspot_monitor_forget(struct hotspot_monitors *monitors, uint64_t monitor);
