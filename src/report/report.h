/* The table of output formats. A writer sees only a profile. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "util/error.h"

struct report_options {
    enum profile_weight weight; /* -m */
    bool per_thread;            /* -t */
    bool lines, no_inline;
    bool reverse, inverted;
    const char *title; /* or NULL */
    bool color;        /* set for a terminal */
    int columns;       /* of the terminal, or 0 */
};

/** Fails with ERROR_EMPTY, having written nothing, if there is nothing to show. */
typedef struct error *report_writer(FILE *out, const struct profile *profile,
                                    const struct report_options *options);

struct report_format {
    const char *name;
    const char *extensions[3]; /* with their dot, ended by NULL */
    bool is_binary;
    report_writer *write;
};

/** The format called @name, or NULL. */
const struct report_format *report_format_named(const char *name);

/** The format that the extension of @path stands for, or NULL. */
const struct report_format *report_format_for_path(const char *path);
