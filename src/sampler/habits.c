#include "sampler/habits.h"

#include <math.h>

#include "util/clock.h"
#include "util/macros.h"

#define MEMORY_NS (300.0 * NS_PER_MS)
#define LIFETIME_WEIGHT_NS (10.0 * NS_PER_MS) /* what all that came before us counts for */
#define LONG_QUEUE_NS NS_PER_MS
/* No stop reaches the first 50 to 140 us after a sleep. */
#define STEADY_BURST_NS (4 * NS_PER_MS)
#define STEADY_SYSTEM_SHARE 0.2
#define NO_SYSTEM_SHARE 0.01

static double growth(int64_t before, int64_t after)
{
    return (double)MAX(after - before, 0);
}

void habits_update(struct habits *habits, struct habit_counters now)
{
    const struct habit_counters *last = &habits->last;
    double run_ns = growth(last->run_ns, now.run_ns);
    double delay_ns = growth(last->delay_ns, now.delay_ns);
    double kept = exp(-(run_ns + delay_ns) / MEMORY_NS);
    double added = MIN(1, (last->runs ? MEMORY_NS : LIFETIME_WEIGHT_NS) / (run_ns + delay_ns + 1));
    habits->run_ns = kept * habits->run_ns + added * run_ns;
    habits->delay_ns = kept * habits->delay_ns + added * delay_ns;
    habits->runs = kept * habits->runs + added * growth(last->runs, now.runs);
    habits->sleeps = kept * habits->sleeps + added * growth(last->sleeps, now.sleeps);
    habits->cpu_ticks = kept * habits->cpu_ticks + added * growth(last->cpu_ticks, now.cpu_ticks);
    habits->system_ticks =
        kept * habits->system_ticks + added * growth(last->system_ticks, now.system_ticks);
    habits->last = now;
}

static bool is_crowded(const struct habits *habits)
{
    return habits->delay_ns > habits->run_ns / 2;
}

bool habits_queues_long(const struct habits *habits)
{
    return is_crowded(habits) && habits->delay_ns > habits->runs * LONG_QUEUE_NS;
}

double habits_system_share(const struct habits *habits)
{
    return habits->cpu_ticks > 0 ? habits->system_ticks / habits->cpu_ticks : 0;
}

bool habits_rarely_sleeps(const struct habits *habits)
{
    return habits->run_ns > habits->sleeps * STEADY_BURST_NS;
}

bool habits_is_steady(const struct habits *habits)
{
    return habits->cpu_ticks > 0 && habits_rarely_sleeps(habits) &&
           habits_system_share(habits) < STEADY_SYSTEM_SHARE && !is_crowded(habits);
}

bool habits_can_be_caught(const struct habits *habits, int64_t blind_ns)
{
    return habits->run_ns >= habits->sleeps * 2 * blind_ns;
}

bool habits_only_computes(const struct habits *habits)
{
    return habits->last.cpu_ticks >= HABITS_TELLING_TICKS && habits_rarely_sleeps(habits) &&
           habits_system_share(habits) < NO_SYSTEM_SHARE;
}
