/* The text of `heap`, on one screen. Of several processes, only the first is shown in detail. */
#pragma once

#include "cli/heap_wording.h"
#include "report/report.h"

void heap_write_text(FILE *out, const struct heap_report *report,
                     const struct report_options *options);
