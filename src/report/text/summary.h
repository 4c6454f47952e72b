/* The summary on one screen. */
#pragma once

#include "report/report.h"

report_writer report_write_text;
