/* A flame graph of two profiles, coloured by what grew. */
#pragma once

#include "report/comparison.h"

comparison_writer diff_write_svg;
