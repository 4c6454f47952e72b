/* Finding the descendants of some processes, and those that are born later. */
#pragma once

#include "proc/process.h"
#include "util/hash.h"

struct family_member {
    pid_t pid, root;
    int64_t start_ticks; /* tells it from a later owner of its pid */
};

/** A zeroed one is empty. A member that ends without family_remove() is dropped in time. */
struct family {
    VEC(struct family_member) members;
    struct int_map positions; /* in that, by pid */
    size_t after_pruning;     /* how many were left the last time */
    pid_t newest, probed;     /* the newest pid at the last search, and at the one before */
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
