/* The Trace Event format, which Perfetto opens: each thread's calls as nested slices over time. */
#pragma once

#include "report/report.h"

report_writer report_write_trace;
