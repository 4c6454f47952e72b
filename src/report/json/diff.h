/* Each function's shares of two profiles, as JSON. */
#pragma once

#include "report/comparison.h"

comparison_writer diff_write_json;
