/*
 * Whether what is at an address now was there when a snapshot was taken. Classes are unloaded only
 * by a collection that began after their last call ended, and from Java 20 so is compiled code. So
 * while the count of collections stands still, what a snapshot refers to stays in its place.
 */
#pragma once

#include "runtime/hotspot/layout.h"

#define HOTSPOT_HISTORY_MARKS 64

struct hotspot_history {
    const struct hotspot_vm *vm;
    uint64_t count_address;
    bool count_is_partial; /* this collector leaves cycles out of it */
    uint64_t epoch;        /* changes with the count; never 0 */
    int64_t epoch_since_ns;
    bool has_seen_reuse; /* of a method's address, by a method of another name */
    bool has_seen_freed_code;

    /* Compilations are numbered in order. These tell how far they had come at some times. */
    struct hotspot_mark {
        int64_t time_ns;
        int32_t compile_id;
    } marks[HOTSPOT_HISTORY_MARKS];
    size_t last_mark;

    /* The snapshot that is being walked. */
    const struct snapshot *snapshot;
    int64_t snapshot_ns, now_ns;
    bool has_compared, is_parked;
};

/** Fails until the Java heap is there. */
struct error *hotspot_history_start(struct hotspot_history *history, const struct hotspot_vm *vm);

/** Call before the walk of @snapshot, which is borrowed for that long. */
void hotspot_history_begin(struct hotspot_history *history, const struct snapshot *snapshot);

/** Whether no class of the snapshot's can have been unloaded by the time that its walk began. */
static inline bool hotspot_history_was_quiet(const struct hotspot_history *history)
{
    return history->epoch_since_ns <= history->snapshot_ns;
}

/** Likewise up to this moment, so that it covers all that has been read. */
bool hotspot_history_is_quiet(struct hotspot_history *history);

/** Likewise for its compiled code. */
bool hotspot_history_kept_code(struct hotspot_history *history);

/** Whether the snapshot is too young for code to have been freed and its place taken. */
bool hotspot_history_is_recent(const struct hotspot_history *history);

/** Note that this compilation exists. Returns whether it was begun before the snapshot. */
bool hotspot_history_predates(struct hotspot_history *history, int32_t compile_id);
