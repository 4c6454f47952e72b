/* The memory mappings of a process. */
#pragma once

#include "proc/process.h"

struct mapping {
    uint64_t start, end, offset;
    dev_t device;
    ino_t inode;
    bool readable, writable, executable;
    bool deleted;     /* the kernel appended " (deleted)", which is not part of the path */
    const char *path; /* "" if anonymous; "[stack]" and the like; owned by the maps */
};

/** A zeroed one is empty. */
struct maps {
    VEC(struct mapping) mappings; /* sorted, and not overlapping */
    char *text;
};

/** Replace @maps with the process's present mappings. On failure @maps is unchanged. */
struct error *maps_read(struct process *process, struct maps *maps);

/** Replace @maps with those in @text, which it takes over. Skips lines that make no sense. */
void maps_parse(char *text, struct maps *maps);

/** Cut " (deleted)" off @link, which is one of /proc or NULL, as in a mapping. Returns @link. */
char *maps_path_of_link(char *link);

/** The mapping that holds @address, or NULL. */
const struct mapping *maps_find(const struct maps *maps, uint64_t address);

/** The inode at @address now, by an open `maps` file. 0 without one, and before Linux 6.11. */
uint64_t maps_query_inode(int maps_fd, uint64_t address);

void maps_free(struct maps *maps);
