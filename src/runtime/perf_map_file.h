/* The perf map file in which a process's JIT compiler lists its code: /tmp/perf-PID.map. */
#pragma once

#include "runtime/runtime.h"
#include "util/debug_budget.h"

enum perf_map_file_state {
    PERF_MAP_MISSING,
    PERF_MAP_STALE,   /* left by an earlier process with the same pid */
    PERF_MAP_FOREIGN, /* another user's */
    PERF_MAP_LINKED,  /* a link that another user may have planted */
    PERF_MAP_OPEN,
};

struct perf_map_file {
    pid_t pid;
    char *path;                    /* as the process sees it */
    const struct runtime *runtime; /* that writes it; NULL if we know of none */
    enum perf_map_file_state state;
    const char *found_in; /* once open: "tool_namespace" or "target_root" */
    int fd;               /* -1 until it is open */
    struct debug_account account;

    int directory_fd; /* the process's /tmp, or AT_FDCWD if that is ours */
    uid_t owner;
    int64_t process_start_ns; /* since the epoch */
};

/** Note where the process of @space would write its map, which need not exist yet. */
struct perf_map_file *perf_map_file_new(const struct address_space *space);

/** Give up its descriptors. It still tells what state the map was in. */
void perf_map_file_close(struct perf_map_file *file);
void perf_map_file_free(struct perf_map_file *file);
DEFINE_CLEANUP(struct perf_map_file *, perf_map_file_free)

/** Open the newest map, or keep the one that was deleted. Needs no live process. */
bool perf_map_file_refresh(struct perf_map_file *file);
