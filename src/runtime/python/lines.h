/* A code object's table of lines, of which there have been three forms. */
#pragma once

#include "util/bytes.h"

/**
 * The line of the instruction @offset bytes into the bytecode, in a release of Python 3.@minor.
 * 0 if it has none, as the compiler's own instructions do not, or the table does not reach it.
 */
int64_t python_line_at(struct bytes table, int minor, int64_t first_line, uint64_t offset);
