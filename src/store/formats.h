/* The table of output formats. */
#pragma once

#include "report/comparison.h"

struct report_format {
    const char *name;
    const char *extensions[3]; /* with their dot, ended by NULL */
    bool is_binary;
    bool has_all_frames; /* also those that only --native shows */
    report_writer *write;
    comparison_writer *write_diff; /* or NULL */
};

/** The format called @name, or NULL. */
const struct report_format *report_format_named(const char *name);

/** The format that the extension of @path stands for, or NULL. */
const struct report_format *report_format_for_path(const char *path);

/** The length of that extension, or 0. */
size_t report_format_extension_length(const char *path);

#define DIFF_FORMATS "text, json, svg"

/** @format is one of DIFF_FORMATS. Fails with ERROR_EMPTY if either side has no weight. */
struct error *diff_write(FILE *out, const struct diff *diff, const struct report_format *format,
                         const struct report_options *options);

/** Have @write, which writes @format, write the frames of @profile that belong there. */
struct error *report_write(FILE *out, report_writer *write, const struct profile *profile,
                           const struct report_format *format,
                           const struct report_options *options);
