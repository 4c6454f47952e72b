/* pprof, with our own records inside. */
#pragma once

#include "report/report.h"

report_writer report_write_pprof;
