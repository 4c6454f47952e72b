/* Walks the stacks that libattach-prof.so copies inside the allocator, and sends them on. */
#pragma once

#include "recorder/allocation_context.h"

struct allocation_sites;

/** @context is borrowed. */
struct allocation_sites *allocation_sites_new(const struct allocation_context *context);

/** Gives up the lease. */
void allocation_sites_free(struct allocation_sites *sites);

/** Look for the library if the modules changed, collect its samples and renew the lease. */
void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns);

bool allocation_sites_has_samples(const struct allocation_sites *sites);

/** Send the last samples, and warn of any that were lost. */
void allocation_sites_finish(struct allocation_sites *sites, int64_t now_ns);
