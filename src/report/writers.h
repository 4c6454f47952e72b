/* One writer for each row of the table of formats. */
#pragma once

#include "report/report.h"

report_writer report_write_text;
report_writer report_write_json;
report_writer report_write_folded;
report_writer report_write_svg;
report_writer report_write_html;
report_writer report_write_pprof;
report_writer report_write_speedscope;
