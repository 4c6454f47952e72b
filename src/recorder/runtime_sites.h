/* Sends on the allocation sites from the memory profile that a program's runtime keeps itself. */
#pragma once

#include "recorder/allocation_context.h"

struct runtime_sites;

/** NULL unless the program now has a runtime with such a profile. @context is borrowed. */
struct runtime_sites *runtime_sites_new(const struct allocation_context *context);
void runtime_sites_free(struct runtime_sites *sites);

/** Read the profile if it is time to, and send what is new. */
void runtime_sites_step(struct runtime_sites *sites, int64_t now_ns);

/** Whether the last attempt to read it has succeeded. */
bool runtime_sites_is_readable(const struct runtime_sites *sites);

/** Send the rest, with what is live. Returns why there are no sites or no live bytes, or NULL. */
const struct finding *runtime_sites_finish(struct runtime_sites *sites, enum program_ending ending);
