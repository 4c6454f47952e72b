/* Walks the stacks that a site source copies inside the allocator, and sends them on. */
#pragma once

#include "recorder/allocation_context.h"

struct allocation_sites;

/** @context is borrowed. */
struct allocation_sites *allocation_sites_new(const struct allocation_context *context);

/** Lets go of the process. */
void allocation_sites_free(struct allocation_sites *sites);

/** Look for a source if the modules changed, and collect its samples. */
void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns);

/** What its source says of its work; zeroed without one. */
struct site_status allocation_sites_status(const struct allocation_sites *sites);

/** The footprint of now, where the status has that of the last step. */
int64_t allocation_sites_measure_footprint(struct allocation_sites *sites);

/** Send the last samples and, unless exec has freed them, the live blocks. Warn of gaps. */
void allocation_sites_finish(struct allocation_sites *sites, enum program_ending ending,
                             int64_t now_ns);
