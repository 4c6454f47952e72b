/* The processes whose heaps are read, followed through exec and, on request, to their children. */
#pragma once

#include "heap/subject.h"
#include "proc/family.h"

/** Set the first three fields, and zero the rest. */
struct heap_group {
    struct module_cache *cache; /* borrowed */
    struct heap_progress progress;
    bool takes_descendants;

    VEC(struct heap_subject *) subjects;
    struct family family;
    VEC(struct error *) left_out; /* why some descendants or new programs could not be read */
};

void heap_group_free(struct heap_group *group);

/** Take the first survey of @pid, unless it is in the group already. */
struct error *heap_group_add(struct heap_group *group, pid_t pid);

/** Likewise of the descendants that there are now, if it takes them. */
void heap_group_add_descendants(struct heap_group *group);

/**
 * Start afresh with each process that has called exec, and add the descendants that were born
 * since. Those are forgotten again when they exit. Returns whether any process still runs.
 */
bool heap_group_poll(struct heap_group *group);

/** Take the second surveys. Goes on after a failure, and returns the first. */
struct error *heap_group_resurvey(struct heap_group *group);

/** Sort the subjects: the most growth first, and then the most resident memory. */
void heap_group_rank(struct heap_group *group);
