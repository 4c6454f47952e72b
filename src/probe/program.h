/*
 * The BPF program that all probes of a process run. It tells them apart by address.
 *
 * An entry notes the call for its thread, unless that is inside the allocator already. The exit
 * with the same return slot completes it, and may take a sample (sampling.c). A block leaves the
 * table before the allocator can reuse it and enters before the program can free it, so that
 * threads never race for an address.
 */
#pragma once

#include "probe/subject.h"

/** Returns as bpf_load() does. */
int program_load(const struct probe_subject *subject, bool for_link);
