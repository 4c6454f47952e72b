/*
 * symbolize/ gives locations their functions and lines. The namer (here) works through a catalog as
 * its locations appear, with a symbolizer for each binary and a perf map for JIT code. What is
 * missing for the rest, and how to get it, is coverage.h's to say.
 */
#pragma once

#include "modules/module_cache.h"
#include "profile/profile.h"
#include "runtime/perf_map_file.h"

struct namer;

/** @catalog and @search are borrowed. Perf maps draw on the budget of @search, if it has one. */
struct namer *namer_new(struct catalog *catalog, const struct debug_search *search);
void namer_free(struct namer *namer);

/** Name the catalog's module @index from @module, which is borrowed. */
void namer_add_module(struct namer *namer, uint32_t index, struct module *module);

/** Name also the locations that seem to have all their names: they may lack inlined calls. */
void namer_rename_all(struct namer *namer);

/** Or from @file, which is taken over. */
void namer_add_jit_code(struct namer *namer, uint32_t index, struct perf_map_file *file);

/** The process with that JIT code has ended: read its map a last time. */
void namer_close_jit_code(struct namer *namer, uint32_t index);

/** Name the new locations. Downloads are started and collected, but not waited for. */
void namer_run(struct namer *namer);

/** Wait for the downloads, and warn in @profile of failures. Then name whatever is left. */
void namer_finish(struct namer *namer, struct profile *profile);

/** Whether the module @index has DWARF that was needed and could not be read. */
bool namer_lacks_lines(const struct namer *namer, uint32_t index);

/** Count, for each module, the samples of @profile that have unnamed frames in it. */
void namer_count_gaps(struct namer *namer, const struct profile *profile);
void namer_forget_gaps(struct namer *namer);

/** Warn in @profile, with the fix, of the modules whose gaps matter among all that were counted. */
void namer_warn(const struct namer *namer, struct profile *profile);
