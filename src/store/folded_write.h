/* Folded stacks, for other flame graph tools. */
#pragma once

#include "report/report.h"

report_writer report_write_folded;
