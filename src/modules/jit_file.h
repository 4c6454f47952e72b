/* The perf map file in which a process's JIT compiler lists its code: /tmp/perf-PID.map. */
#pragma once

#include "proc/maps.h"
#include "proc/root.h"

enum jit_runtime {
    JIT_RUNTIME_UNKNOWN,
    JIT_RUNTIME_NODE,
    JIT_RUNTIME_DOTNET,
    JIT_RUNTIME_JAVA,
    JIT_RUNTIME_PYTHON,
};

enum jit_file_state {
    JIT_FILE_MISSING,
    JIT_FILE_STALE,   /* left by an earlier process with the same pid */
    JIT_FILE_FOREIGN, /* another user's */
    JIT_FILE_OPEN,
};

struct jit_file {
    pid_t pid;
    char *path; /* as the process sees it */
    enum jit_runtime runtime;
    enum jit_file_state state;
    const char *found_in; /* once open: "tool_namespace" or "target_root" */
    int fd;               /* -1 until it is open */

    int directory_fd; /* the process's /tmp, or AT_FDCWD if that is ours */
    uid_t owner;
    int64_t process_start_ns; /* since the epoch */
};

/** Note where @process would write its map, which need not exist yet. */
struct jit_file *jit_file_new(struct process *process, const struct root *root);
void jit_file_free(struct jit_file *file);

/** Open the newest map, or keep the one that was deleted. Needs no live process. */
bool jit_file_refresh(struct jit_file *file);

/** The runtime that @maps show, which may not have compiled anything yet. */
enum jit_runtime jit_runtime_detect(const struct maps *maps);
