/*
 * Which lock a Java thread waits for. To the kernel, all its waits are on a condition variable of
 * its own. Its JavaThread names the monitor that it is entering (monitors.h), and its Thread object
 * what it is parked for (synchronizers.h).
 *
 * Nothing in the heap is believed if a collector's pause overlapped the reading. A thorough reading
 * waits for the pause to end.
 */
#pragma once

#include "runtime/hotspot/lock_addresses.h"
#include "runtime/hotspot/monitors.h"
#include "runtime/hotspot/synchronizers.h"
#include "runtime/hotspot/thread_objects.h"
#include "runtime/thread_directory.h"

struct hotspot_locks {
    struct thread_directory *threads;
    struct hotspot_thread_objects *objects;
    struct hotspot_monitors monitors;
    struct hotspot_synchronizers synchronizers;
    struct hotspot_lock_addresses addresses;

    /* Of thorough readings. */
    int64_t listed_ns; /* when one last had the threads listed anew */
    bool has_given_up; /* the last one, so the next does not wait for the same pause */
    int64_t doubt_until_ns;
};

/** Reads nothing yet, and borrows all three. */
struct hotspot_locks hotspot_locks_of(struct thread_directory *threads,
                                      struct hotspot_thread_objects *objects,
                                      struct catalog *catalog);
void hotspot_locks_free(struct hotspot_locks *locks);

/* These are `refine_lock` and `sees_locks` of `struct frame_reader`. */
void hotspot_locks_refine(struct hotspot_locks *locks, const struct lock_waiter *waiter,
                          struct lock *lock);
bool hotspot_locks_are_seen(struct hotspot_locks *locks);
