/*
 * The java.lang.Thread objects in the heap, and the way between each and its JavaThread, here
 * called its record. Each function gives 0 for no answer.
 */
#pragma once

#include "runtime/hotspot/heap.h"

/** Values of a Thread's status, which are fixed by the JVM Tool Interface. */
enum {
    HOTSPOT_PARKED = 0x291,
    HOTSPOT_PARKED_TIMED = 0x2a1,
    HOTSPOT_BLOCKED_ON_MONITOR = 0x401,
};

struct hotspot_thread_objects {
    struct hotspot_heap *heap;
    struct hotspot_member name, record, blocker, status, holder, held_status, carrier;
};

/** Reads nothing yet, and borrows @heap. */
struct hotspot_thread_objects hotspot_thread_objects_of(struct hotspot_heap *heap);

/** The Thread of @record, if that refers back to it. */
uint64_t hotspot_thread_object(struct hotspot_thread_objects *objects, uint64_t record);

/** The record of the live Thread @object; for a virtual one, that of its carrier while it has one.
 */
uint64_t hotspot_thread_record(struct hotspot_thread_objects *objects, uint64_t object);

/** The caller frees it. */
char *hotspot_thread_name(struct hotspot_thread_objects *objects, uint64_t object);

uint32_t hotspot_thread_status(struct hotspot_thread_objects *objects, uint64_t object);

/** The Thread whose code @record runs: its own @object, or a virtual thread that it carries. */
uint64_t hotspot_thread_mounted(struct hotspot_thread_objects *objects, uint64_t record,
                                uint64_t object);

/** What @object has told LockSupport that it is parked for. */
uint64_t hotspot_thread_blocker(struct hotspot_thread_objects *objects, uint64_t object);

/** False only if the program has never made a virtual thread. Some Thread must have been read. */
bool hotspot_may_have_virtual_threads(const struct hotspot_thread_objects *objects);
