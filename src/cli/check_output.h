/* The result of `check`, as text and as JSON. */
#pragma once

#include "recorder/checkup.h"
#include "report/report.h"

typedef VEC(struct checkup) checkup_list;

void check_write_text(FILE *out, const checkup_list *checkups,
                      const struct report_options *options);
void check_write_json(FILE *out, const checkup_list *checkups);
