/* Which of the events in the text of `perf script` is read, since they cannot be added up. */
#pragma once

#include "store/input.h"
#include "store/lines.h"

struct perf_event_choice {
    struct slice name; /* empty if the text names none */
    int64_t samples;
    bool has_periods, has_times;
    bool is_clock;    /* its periods are nanoseconds of CPU time */
    int64_t start_ns; /* by perf's clock */
    int64_t end_ns;
};

/**
 * Choose the event @wanted, or for NULL the best guide to where time goes. @profile gets
 * notes on its unit and on the other events.
 */
struct error *perf_events_choose(struct slice text, const char *wanted, struct profile *profile,
                                 struct perf_event_choice *choice_ret);
