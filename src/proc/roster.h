/* The processes that could be chosen: all but kernel threads, zombies and ourselves. */
#pragma once

#include "proc/process.h"
#include "util/hash.h"

struct roster_entry {
    pid_t pid, parent;
    uint64_t start_ticks;
    char name[PROC_NAME_SIZE];
    bool is_our_ancestor;
};

/** A zeroed one is empty. */
struct roster {
    VEC(struct roster_entry) entries; /* the oldest first */
    struct int_map positions;         /* in that, by pid */
};

/** Fill the empty @roster. This touches no process's memory, so it cannot block. */
struct error *roster_read(struct roster *roster);
void roster_free(struct roster *roster);

/** The entry of @pid, or NULL. */
const struct roster_entry *roster_find(const struct roster *roster, pid_t pid);

/** Likewise for the parent of @entry. Following these always comes to an end. */
const struct roster_entry *roster_parent(const struct roster *roster,
                                         const struct roster_entry *entry);
