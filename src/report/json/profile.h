/* The whole profile as JSON, for scripts. */
#pragma once

#include "report/report.h"

report_writer report_write_json;
