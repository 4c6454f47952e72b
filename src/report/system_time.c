#include "report/system_time.h"

#include <math.h>

#include "report/labels.h"
#include "report/measure.h"
#include "util/clock.h"

/* The kernel splits a thread's time in ticks of 10 ms. */
#define LEAST_SPLIT_NS (200.0 * NS_PER_MS)
/* The threads whose split is known must have this much of the CPU time, to speak for the rest. */
#define LEAST_COVERAGE 0.8

#define NOTABLE_CORES 0.01

#define STORM_SHARE 0.5
#define STORM_CORES 0.1
#define STORM_FAULTS 20000 /* for each second in the kernel */

double system_time_share(const struct usage *usage)
{
    bool is_sure =
        usage->split_ns >= LEAST_SPLIT_NS && usage->split_cores >= usage->cores * LEAST_COVERAGE;
    return is_sure ? usage->system_cores / usage->split_cores : NAN;
}

bool system_time_is_notable(const struct usage *usage)
{
    return system_time_share(usage) >= SYSTEM_TIME_NOTABLE_SHARE &&
           usage->system_cores >= NOTABLE_CORES;
}

bool system_time_is_fault_storm(const struct usage *usage)
{
    return system_time_share(usage) > STORM_SHARE && usage->system_cores >= STORM_CORES &&
           usage->fault_rate >= STORM_FAULTS * usage->system_cores;
}

char *system_time_cpu_text(const struct usage *usage)
{
    if (isnan(usage->cores))
        return mem_strdup("- CPU");
    if (!system_time_is_notable(usage))
        return mem_printf("%s CPU", percent_text(usage->cores, 1).text);
    double system_cores = system_time_share(usage) * usage->cores;
    return mem_printf("%s CPU (%s user, %s system)", percent_text(usage->cores, 1).text,
                      percent_text(usage->cores - system_cores, 1).text,
                      percent_text(system_cores, 1).text);
}

char *system_time_fault_notice(const struct profile *profile)
{
    struct usage all = usage_none(), worst = {0};
    const struct profile_thread *culprit = NULL;
    VEC_FOREACH (thread, &profile->threads) {
        struct usage usage = usage_of_thread(profile, thread);
        usage_add(&all, &usage);
        if (system_time_is_fault_storm(&usage) && usage.fault_rate > worst.fault_rate) {
            worst = usage;
            culprit = thread;
        }
    }
    if (system_time_is_fault_storm(&all) && worst.fault_rate < all.fault_rate * LEAST_COVERAGE) {
        worst = all;
        culprit = NULL;
    } else if (!culprit) {
        return NULL;
    }
    AUTO_FREE char *title = culprit ? thread_title(culprit) : NULL;
    return mem_printf("%s page faults a second: %s of the CPU time%s%s is in the kernel",
                      text_count(round_to_int64(ceil(worst.fault_rate))).text,
                      percent_text(system_time_share(&worst), 1).text, title ? " of " : "",
                      title ?: "");
}
