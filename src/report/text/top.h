/* The tables of `top`. */
#pragma once

#include "report/top.h"

/** The first deadlocks, and an empty line after them, if there are any. */
void top_view_print_deadlocks(FILE *out, const struct top_view *view,
                              const struct report_options *options);

/** Print the headings and up to @count threads, starting with the @first. */
void top_view_print_threads(FILE *out, const struct top_view *view, size_t first, size_t count,
                            const struct report_options *options);

/** Print it as plain tables, with the busiest threads and the hottest functions. */
void top_view_print(FILE *out, const struct top_view *view);
