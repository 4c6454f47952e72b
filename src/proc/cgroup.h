/* Where a process's control groups, of version 1 or 2, are, and what they do to it: throttling,
 * freezing, a memory limit. */
#pragma once

#include "proc/cgroup_path.h"
#include "proc/process.h"

/** A group and those above it, any of which may hold the limit. A zeroed one is empty. */
struct cgroup {
    VEC(struct cgroup_level {
        char *directory;
        int64_t throttled_ns;       /* at cgroup_mark(), or -1 */
        int64_t memory_limit_bytes; /* after cgroup_open_own_memory() */
    }) levels;
};

/** Find the group of @process for @controller. It stays empty if no mount shows it. */
void cgroup_open(struct process *process, const char *controller, struct cgroup *group_ret);

/**
 * Likewise from the texts of a `cgroup` and a `mountinfo` file. @root goes before each mount point.
 */
void cgroup_locate(const char *membership, const char *mounts, const char *root,
                   const char *controller, struct cgroup *group_ret);

void cgroup_free(struct cgroup *group);

/** The text of its `cgroup` file, which the caller frees, or NULL. */
char *cgroup_read_membership(struct process *process);

/** A group as a user names it. */
struct cgroup_address {
    char *hierarchy; /* a list with its controllers; empty for version 2, and NULL for any */
    char *path;      /* as in /proc/PID/cgroup, but empty for the root */
};

/** @text is a line of /proc/PID/cgroup, the path in one, or a directory in a mounted hierarchy. */
struct cgroup_address cgroup_address_of(const char *text);

/** Likewise with the text of a `mountinfo` file, and without following links. */
struct cgroup_address cgroup_address_parse(const char *text, const char *mounts);

/** Whether @line is of that group or of one below it. */
bool cgroup_address_holds(const struct cgroup_address *address, const struct cgroup_line *line);
void cgroup_address_free(struct cgroup_address *address);

/** Start measuring the throttling of a "cpu" group. */
void cgroup_mark(struct cgroup *group);

/** For how long it was throttled since then, summed over cores, or -1 if that is unknown. */
int64_t cgroup_throttled_ns(const struct cgroup *group);

/** The directory of a "freezer" group if it is frozen, or NULL. */
const char *cgroup_frozen_directory(const struct cgroup *group);

/** Our own "memory" group, with only the levels that have a limit. */
void cgroup_open_own_memory(struct cgroup *group_ret);

/** A level of that group in which the kernel would kill to find @bytes more, or NULL. */
const struct cgroup_level *cgroup_find_full(const struct cgroup *group, int64_t bytes);
