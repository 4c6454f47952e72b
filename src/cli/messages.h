/* Everything that is said on standard error. Each text is made safe for a terminal. */
#pragma once

#include "util/error.h"

/** Print and free @error, and return its exit status. For NULL, return 0. */
int message_error(struct error *error);

/** Print @error as a warning, and free it. */
void message_warning(struct error *error);

void message_note(const char *format, ...) PRINTF_LIKE(1, 2);
