/*
 * probe/ samples allocation sites in a process as it is, through the kernel's probes on malloc.
 *
 * allocator.h finds the malloc that serves the process, and plan.h the places in it to probe. All
 * of them run one BPF program (program.h), which copies the stacks of sampled calls into a ring and
 * keeps their blocks in a table until they are freed (tables.h). The tool reads both (samples.h).
 * The probes themselves (attachment.h) belong to a child process, the guardian (guardian.h), which
 * holds them to a budget (budget.h) at the price per hit that it measures (stopwatch.h).
 *
 * Weights are the sizes that were asked for, not the usable ones.
 */
#pragma once

#include "alloc/site_source.h"

/** Why this process may not place probes on this kernel, and what would help; or NULL. */
struct error *probe_check_permitted(void);

extern const struct site_source site_source_probe;
