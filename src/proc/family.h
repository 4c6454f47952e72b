/* Finding the descendants of some processes, and those that are born later. */
#pragma once

#include "proc/process.h"
#include "util/hash.h"

/** A zeroed one is empty. */
struct family {
    struct int_map members; /* by pid; the value is the root that it descends from */
    pid_t newest, probed;   /* the newest pid at the last search, and at the one before */
    bool has_listed;
};

/** Count @pid, and what descends from it, under @root. */
void family_add(struct family *family, pid_t pid, pid_t root);
void family_remove(struct family *family, pid_t pid);

/** The root that the member @pid descends from, or 0. */
pid_t family_root(const struct family *family, pid_t pid);

/** Add the descendants that are not members yet, and append them to @found. */
void family_discover(struct family *family, pid_list *found);

void family_free(struct family *family);
