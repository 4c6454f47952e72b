/* The profile as data for the scripts of the HTML report, which web/model.js reads. */
#pragma once

#include "report/labels.h"
#include "report/notices.h"

/** The page offers the measures from @first to @last, and opens with @shown. */
struct html_measures {
    enum measure first, last, shown;
};

/** Whether the page lets @measure be chosen. */
bool html_offers(const struct html_measures *measures, const struct profile *profile,
                 enum measure measure);

/** Write the script element. @labels, which must have those of the threads, gains some. */
void html_data_write(FILE *out, struct labels *labels, const struct html_measures *measures,
                     const struct notices *notices, const struct report_options *options);
