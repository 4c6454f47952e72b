/* The commands and options, described once for both the parser and the help. */
#pragma once

#include "cli/options.h"

/** An option with a short form is known by that letter. */
enum option_key {
    OPTION_THREAD = 256,
    OPTION_LINES,
    OPTION_NO_INLINE,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
    OPTION_ALLOC_SYMBOL,
    OPTION_ALLOC_SOURCE,
    OPTION_MAX_OVERHEAD,
    OPTION_FAIL_ON,
    OPTION_TITLE,
    OPTION_REVERSE,
    OPTION_INVERTED,
    OPTION_VERSION,
};

struct option_entry {
    int key;
    unsigned commands; /* bit N: enum command N takes it */
    const char *name;
    const char *value; /* what its value is called, or NULL if it takes none */
    const char *help;
};

struct command_entry {
    const char *name, *arguments, *help;
};

/** Ended by an entry without a name. */
extern const struct option_entry option_table[];
/** Indexed by enum command, and ended likewise. */
extern const struct command_entry command_table[];
