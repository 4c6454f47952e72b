/* The findings about debug data that was there, but was not read. Each goes into @pool. */
#pragma once

#include "modules/module_cache.h"
#include "profile/finding.h"
#include "runtime/perf_map_file.h"

/** The gravest thing that the budget, or debug_access.h, kept out of @module. Or NULL. */
const struct finding *left_out_of_module(struct finding_pool *pool, const struct module *module);

/** Whether that may be why it lacks symbols, so that it must not be called stripped. */
bool left_out_explains_symbols(const struct module *module);

/** Likewise for a perf map. */
const struct finding *left_out_of_perf_map(struct finding_pool *pool,
                                           const struct perf_map_file *file);
