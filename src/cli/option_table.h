/* The commands and options, described once for both the parser and the help. */
#pragma once

#include <stdio.h>

enum command {
    COMMAND_RECORD,
    COMMAND_DUMP,
    COMMAND_TOP,
    COMMAND_WATCH,
    COMMAND_HEAP,
    COMMAND_CHECK,
    COMMAND_REPORT,
    COMMAND_DIFF,
};

/** An option with a short form is known by that letter. */
enum option_key {
    OPTION_THREAD = 256,
    OPTION_NAME,
    OPTION_UNIT,
    OPTION_CGROUP,
    OPTION_CONTAINER,
    OPTION_TOP,
    OPTION_LINES,
    OPTION_NO_INLINE,
    OPTION_NATIVE,
    OPTION_DEBUG_DIR,
    OPTION_DEBUGINFOD,
    OPTION_ALLOC_SYMBOL,
    OPTION_ALLOC_SOURCE,
    OPTION_PROBE,
    OPTION_MAX_OVERHEAD,
    OPTION_NO_STOP,
    OPTION_KERNEL,
    OPTION_FAIL_ON,
    OPTION_WHEN,
    OPTION_BEFORE,
    OPTION_AFTER,
    OPTION_COUNT,
    OPTION_FROM,
    OPTION_TO,
    OPTION_EVENT,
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

/** Print the help for @command. */
void options_print_help(FILE *out, enum command command);
