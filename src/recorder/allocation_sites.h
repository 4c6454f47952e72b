/* Turns the samples that libattach-prof.so takes inside the allocator into weighted stacks. */
#pragma once

#include "recorder/allocations.h"

struct allocation_sites;

/** @context is borrowed, and so is @threads, which maps ns_tid to the profile's thread. */
struct allocation_sites *allocation_sites_new(const struct allocation_context *context,
                                              const struct int_map *threads);

/** Gives up the lease. */
void allocation_sites_free(struct allocation_sites *sites);

/** Look for the library if the modules changed, collect its samples and renew the lease. */
void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns);

/** Enter the last samples, and warn of any that were lost. */
void allocation_sites_finish(struct allocation_sites *sites, int64_t now_ns);
