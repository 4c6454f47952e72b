/* The report as one HTML page that loads nothing. */
#pragma once

#include "report/report.h"

report_writer report_write_html;
