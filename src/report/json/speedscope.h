/* The format of the speedscope viewer. */
#pragma once

#include "report/report.h"

report_writer report_write_speedscope;
