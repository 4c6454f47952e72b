/*
 * report/ computes what is shown of a profile: labels for frames, totals, tables, and the sentence
 * for each finding. Its folders text/, web/ and json/ render that. A writer sees only a profile.
 */
#pragma once

#include <stdio.h>

#include "profile/profile.h"
#include "util/error.h"

struct report_options {
    enum profile_weight weight; /* -m */
    bool per_thread;            /* -t */
    bool lines, no_inline;
    bool native;    /* keep a runtime's own frames; see shown.h */
    bool no_kernel; /* leave kernel frames out of the labels */
    bool reverse, inverted;
    const struct catalog *namesakes_in; /* another, whose labels must agree with ours; or NULL */
    const char *title;                  /* or NULL */
    bool is_brief;                      /* beside files: a capture's summary without its dump */
    bool color;                         /* set for a terminal */
    int top;                            /* --top, or 0 for what fits a screen */
    int columns;                        /* of the terminal, or 0 */
};

/** Fails with ERROR_EMPTY, having written nothing, if there is nothing to show. */
typedef struct error *report_writer(FILE *out, const struct profile *profile,
                                    const struct report_options *options);
