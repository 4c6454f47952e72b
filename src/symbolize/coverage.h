/*
 * How well the code of a process can be walked and named, and what would mend each gap.
 * Each function puts its findings into the pool that it is given.
 */
#pragma once

#include "modules/address_space.h"
#include "profile/finding.h"
#include "runtime/perf_map_file.h"

/** A fix is NULL when there is no gap or nothing would help. */
struct module_coverage {
    bool has_cfi;     /* or a runtime's tables; else frames are worked out from the code */
    bool has_symbols; /* for private functions too */
    bool has_lines;
    const struct finding *cfi_fix, *symbols_fix, *lines_fix;
    const char *debug_path;     /* the separate debug file, or NULL; owned by the module */
    const char *debug_found_in; /* "tool_namespace", "target_root", "debug_dir" or NULL */
};

/** Examine the binary @module. It opens its DWARF, which takes time, but downloads nothing. */
struct module_coverage module_coverage_of(struct finding_pool *pool, const struct module *module);

struct jit_coverage {
    bool has_jit;        /* it has code outside binaries, or a runtime that will make some */
    const char *runtime; /* its name, or NULL */
    const char *path;    /* of the perf map, as the process sees it */
    bool has_map;
    const struct finding *fix; /* why there is no map and how to get one, or NULL */
};

struct jit_coverage jit_coverage_of(struct finding_pool *pool, struct address_space *space);

/** Why @module has unnamed frames and how to mend that, or NULL. */
const struct finding *coverage_names_advice(struct finding_pool *pool, const struct module *module);

/** Likewise for the JIT code that @file should name. */
const struct finding *coverage_jit_advice(struct finding_pool *pool,
                                          const struct perf_map_file *file);

/** Likewise for a debug file of @module that was refused or is not whole. */
const struct finding *coverage_debug_file_advice(struct finding_pool *pool,
                                                 const struct module *module);
