/*
 * The BPF program that all probes of a process run. It tells them apart by address.
 *
 * An entry notes the call for its thread, unless that is inside the allocator already. The exit
 * with the same return slot completes it, and may take a sample (sampling.c). A block leaves the
 * table before the allocator can reuse it and enters before the program can free it, so that
 * threads never race for an address.
 */
#pragma once

#include "probe/plan.h"
#include "probe/tables.h"

/** What a program is made for. The pointers are borrowed. */
struct probe_subject {
    const struct probe_plan *plan;
    struct probe_tables *tables;
    uint64_t bias; /* an address in the process less that of its point */
    dev_t namespace_device;
    ino_t namespace_inode; /* of its pid namespace */
    pid_t ns_pid;
    bool is_only_timed; /* leave out the taking of samples, which the kernel is slow to verify */
};

/** Returns as bpf_load() does. */
int program_load(const struct probe_subject *subject, bool for_link);
