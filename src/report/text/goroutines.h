/* The part of a dump that lists goroutines. */
#pragma once

#include "report/report.h"

/** Print their totals and the largest groups, after an empty line; nothing if there are none. */
void goroutines_text_print(FILE *out, const struct profile *profile,
                           const struct report_options *options);
