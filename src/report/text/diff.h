/* The largest changes between two profiles, as a table. */
#pragma once

#include "report/comparison.h"

comparison_writer diff_write_text;
