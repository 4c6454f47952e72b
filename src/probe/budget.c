#include "probe/budget.h"

#include "util/clock.h"

/** Without a duration, a burst at the start is judged as a part of this. */
#define MIN_OPEN_ENDED_NS (10 * NS_PER_S)

/** How far back the rates look. */
#define RATE_WINDOW_NS (40 * NS_PER_MS)

static void charge(struct budget *budget, size_t index, const struct probe_point *point,
                   struct hit_costs costs, int64_t elapsed_ns)
{
    uint64_t hits = tables_count_hits(budget->subject->tables, index) - budget->hits[index];
    double cost_ns = (double)hits * (point->is_stepped ? costs.stepped_ns : costs.emulated_ns);
    budget->hits[index] += hits;
    budget->cost_ns += cost_ns;
    budget->calls += point->role == PROBE_ENTRY ? (int64_t)hits : 0;
    budget->rates[index] =
        (budget->rates[index] * RATE_WINDOW_NS + cost_ns) / (double)(RATE_WINDOW_NS + elapsed_ns);
}

void budget_update(struct budget *budget, struct hit_costs costs, int64_t now_ns)
{
    const probe_point_list *points = &budget->subject->plan->points;
    int64_t elapsed_ns = now_ns - MAX(budget->updated_ns, budget->start_ns);
    budget->updated_ns = now_ns;
    for (size_t i = 0; i < points->count; i++)
        charge(budget, i, &points->items[i], costs, elapsed_ns);
    charge(budget, MAX_POINTS, &(struct probe_point){.role = PROBE_EXIT}, costs, elapsed_ns);

    double sampling_ns = (double)budget->subject->tables->control->sampling_ns;
    budget->cost_ns += sampling_ns - budget->sampling_ns;
    budget->sampling_ns = sampling_ns;
}

static int compare_descending(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

bool budget_is_spent(const struct budget *budget, int64_t delay_ns, int64_t removal_ns)
{
    double rates[MAX_POINTS + 1],
        expected_ns = budget->cost_ns + (double)budget->options->earlier_cost_ns;
    size_t count = budget->subject->plan->points.count;
    memcpy(rates, budget->rates, count * sizeof(*rates));
    rates[count++] = budget->rates[MAX_POINTS];
    qsort(rates, count, sizeof(*rates), compare_descending);
    for (size_t i = 0; i < count; i++)
        expected_ns += rates[i] * (double)(delay_ns + (int64_t)i * removal_ns);

    const struct site_options *options = budget->options;
    int64_t period_ns =
        options->duration_ns ?: MAX(budget->updated_ns - budget->start_ns, MIN_OPEN_ENDED_NS);
    return expected_ns >= options->max_overhead * (double)period_ns;
}
