/* The process for which a BPF program is made. */
#pragma once

#include "probe/plan.h"
#include "probe/tables.h"

/** The pointers are borrowed. */
struct probe_subject {
    const struct probe_plan *plan;
    struct probe_tables *tables;
    uint64_t bias; /* an address in the process less that of its point */
    dev_t namespace_device;
    ino_t namespace_inode; /* of its pid namespace */
    pid_t ns_pid;
    bool is_only_timed; /* leave out the taking of samples, which the kernel is slow to verify */
};
