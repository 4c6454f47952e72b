/* The whole profile as JSON, for scripts. */
#pragma once

#include "report/report.h"

report_writer report_write_json;

/** The same document on one line. */
void report_write_json_line(FILE *out, const struct profile *profile,
                            const struct report_options *options);
