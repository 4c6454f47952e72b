/*
 * The locks of java.util.concurrent, which are plain objects. A thread that parks names a blocker:
 * the synchronizer inside a lock, which records the Thread that has it exclusively, or a Condition
 * of one. Semaphores and latches have such synchronizers too, but never an owner.
 */
#pragma once

#include "runtime/hotspot/heap.h"
#include "util/hash.h"

/** Set the first two fields; the rest start zeroed. */
struct hotspot_synchronizers {
    const struct hotspot_heap *heap;
    struct catalog *catalog;
    VEC(struct synchronizer_class) classes;
    struct int_map positions; /* in `classes` */
};

void hotspot_synchronizers_free(struct hotspot_synchronizers *all);

struct hotspot_synchronizer {
    uint64_t object;
    uint64_t owner;    /* a Thread, or 0 if the lock is free, or held by readers */
    const char *type;  /* the catalog's */
    bool is_reentrant; /* is known to be, so that its owner never waits for it */
    bool is_retaken;   /* after a wait on a Condition, whose timeout then no longer counts */
};

/** The lock that the Thread @waiter, parked on @blocker, needs. False if it just waits for work. */
bool hotspot_synchronizer_awaited(struct hotspot_synchronizers *all, uint64_t waiter,
                                  uint64_t blocker, struct hotspot_synchronizer *lock_ret);
