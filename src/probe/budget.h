/* What the probes have cost a process, and when they have to go so as to stay within its budget. */
#pragma once

#include "alloc/site_source.h"
#include "probe/stopwatch.h"

/** Start it zeroed but for the first three members. */
struct budget {
    const struct site_options *options;
    const struct probe_subject *subject;
    int64_t start_ns;

    int64_t updated_ns, calls;
    double cost_ns, sampling_ns;
    uint64_t hits[MAX_POINTS + 1];
    double rates[MAX_POINTS + 1]; /* the recent cost of each point, per unit of time */
};

/** Charge the hits since the last update. */
void budget_update(struct budget *budget, struct hit_costs costs, int64_t now_ns);

/**
 * Whether it will be used up by the time that the probes are gone, if their removal begins in
 * @delay_ns and then takes @removal_ns for each, the dearest first.
 */
bool budget_is_spent(const struct budget *budget, int64_t delay_ns, int64_t removal_ns);
