#include "sampler/trigger_pace.h"

#include "util/clock.h"
#include "util/macros.h"

#define SHORTEST_PERIOD_NS (30 * NS_PER_US)
#define FIRST_PERIOD_NS (60 * NS_PER_US)
#define LONGEST_PERIOD_NS (120 * NS_PER_US)
#define SEIZE_NS (20 * NS_PER_US)
#define REMEMBERED_FIRINGS 8
/* Either its thread is mostly in the kernel, or the cost has outgrown the period. */
#define SUSPECT_LATE_FIRINGS 8

void trigger_pace_note(struct trigger_pace *pace, int64_t taken_ns, int64_t period_ns)
{
    if (taken_ns <= period_ns)
        return;
    if (!trigger_fired_at_once(taken_ns, period_ns)) {
        pace->late = MIN(pace->late + 1, SUSPECT_LATE_FIRINGS);
        return;
    }
    pace->late = 0;
    pace->cost_ns +=
        (taken_ns - period_ns - pace->cost_ns) / (pace->cost_ns ? REMEMBERED_FIRINGS : 1);
}

static int64_t fitting_period_ns(const struct trigger_pace *pace)
{
    return MIN(MAX(2 * pace->cost_ns, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

int64_t trigger_pace_period_ns(const struct trigger_pace *pace)
{
    if (pace->late == SUSPECT_LATE_FIRINGS)
        return LONGEST_PERIOD_NS;
    return pace->cost_ns ? fitting_period_ns(pace) : FIRST_PERIOD_NS;
}

int64_t trigger_pace_blind_ns(const struct trigger_pace *pace)
{
    return SEIZE_NS + fitting_period_ns(pace);
}
