/* What changed between two profiles. Shares are compared, so their lengths do not matter. */
#pragma once

#include "report/report.h"

enum diff_side {
    DIFF_BEFORE,
    DIFF_AFTER,
    DIFF_SIDES,
};

struct diff {
    const struct profile *profiles[DIFF_SIDES];
    const char *names[DIFF_SIDES];
};

#define DIFF_FORMATS "text, json, svg"

/** @format is one of DIFF_FORMATS. Fails with ERROR_EMPTY if either side has no weight. */
struct error *diff_write(FILE *out, const struct diff *diff, const struct report_format *format,
                         const struct report_options *options);
