/* Names a profile's locations as they appear, and says what is missing for the rest. */
#pragma once

#include "modules/module_cache.h"
#include "profile/profile.h"

struct namer;

/** @profile and @search are borrowed. */
struct namer *namer_new(struct profile *profile, const struct debug_search *search);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer *, namer_free)

/** Name the profile's module @index from @module, which is borrowed. */
void namer_add_module(struct namer *namer, uint32_t index, struct module *module);

/** Name the new locations. Downloads are started and collected, but not waited for. */
void namer_run(struct namer *namer);

/** Wait for the downloads, read the JIT maps once more, and name whatever is left. */
void namer_finish(struct namer *namer);

/** Warn, with the fix, of the modules whose missing names matter in the stacks. */
void namer_warn(const struct namer *namer);
