/* How well the code of a process can be walked and named, and what would mend each gap. */
#pragma once

#include "modules/address_space.h"

/** Advice gives this much of a build id, to stay on one line. */
#define COVERAGE_ID_DIGITS 8

/** Each fix is a short instruction, or NULL when there is no gap or nothing would help. */
struct module_coverage {
    bool has_cfi;     /* or Go's tables; without either, frames are worked out from the code */
    bool has_symbols; /* for private functions too */
    bool has_lines;
    char *cfi_fix, *symbols_fix, *lines_fix;
    const char *debug_path;     /* the separate debug file, or NULL; owned by the module */
    const char *debug_found_in; /* "tool_namespace", "target_root", "debug_dir" or NULL */
};

/** Examine the binary @module. It opens its DWARF, which takes time, but downloads nothing. */
struct module_coverage module_coverage_of(const struct module *module);
void module_coverage_free(struct module_coverage *coverage);

struct jit_coverage {
    bool has_jit;        /* it has code outside binaries, or a runtime that will make some */
    const char *runtime; /* "node", ".NET", "Java", "Python" or NULL */
    const char *path;    /* of the perf map, as the process sees it; owned by the module cache */
    bool has_map;
    char *fix; /* why there is no map and how to get one, or NULL */
};

struct jit_coverage jit_coverage_of(struct address_space *space);
void jit_coverage_free(struct jit_coverage *coverage);

/** Why @module has unnamed frames and how to mend that, or NULL. The caller frees it. */
char *coverage_names_advice(const struct module *module);

/** Likewise for a debug file of @module that was refused or is not whole. */
char *coverage_debug_file_advice(const struct module *module);
