/* One stack as lines of text. */
#pragma once

#include "report/report.h"

/**
 * Print stack @index, which may be PROFILE_NONE, innermost frame first: function, source line and
 * module. Direct recursion is counted rather than listed, and a stack that is cut short says so.
 */
void stack_text_print(FILE *out, const struct profile *profile, uint32_t index,
                      const struct report_options *options);

/**
 * Likewise for the stack of @group, and then what started them. Without --native it leaves out the
 * frames that their runtime would.
 */
void stack_text_print_goroutines(FILE *out, const struct profile *profile,
                                 const struct profile_goroutines *group,
                                 const struct report_options *options);
