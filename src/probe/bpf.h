/* The bpf() system call. What returns a descriptor gives -1 and sets errno on failure. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* What is newer than the oldest kernel headers that we build with. */
enum {
    MAP_TYPE_RING = 27,
    MAP_FLAG_MAPPABLE = 1 << 10,
};

/** Create a map with room for @capacity entries, or a ring of that many bytes. */
int bpf_new_map(unsigned type, size_t key_bytes, size_t value_bytes, size_t capacity,
                unsigned flags);

/** Set or remove one entry. False on failure. */
bool bpf_put(int map_fd, const void *key, const void *value);
bool bpf_delete(int map_fd, const void *key);

/** Copy a hash map that has at most @capacity entries. Returns how many it has, or -1. */
ssize_t bpf_read_all(int map_fd, void *keys, void *values, size_t capacity);

/** Load a program for probes that are placed by a link, or else by perf events. */
int bpf_load(const struct bpf_insn *code, size_t count, bool for_link);

/** Place probes in process @pid, at @count @offsets of the file @path, until the link is closed. */
int bpf_link_probes(int program_fd, pid_t pid, const char *path, const uint64_t *offsets,
                    size_t count);

/** Whether such links exist and see all threads of a process: from Linux 6.10, or with a fix. */
bool bpf_has_links(void);
