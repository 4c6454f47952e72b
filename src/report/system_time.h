/* When the split of CPU time into user and system time is sure enough, and worth showing. */
#pragma once

#include "report/usage.h"

/** With less of its CPU time in the kernel, a thread or a function is not marked. */
#define SYSTEM_TIME_NOTABLE_SHARE 0.2

/** The part of the CPU time of @usage in the kernel, from 0 to 1; NAN if too little is known. */
double system_time_share(const struct usage *usage);

bool system_time_is_notable(const struct usage *usage);

/** Whether most of the time is in the kernel, with page faults at a rate that can explain it. */
bool system_time_is_fault_storm(const struct usage *usage);

/** "148% CPU", and if notable "148% CPU (13% user, 135% system)". The caller frees it. */
char *system_time_cpu_text(const struct usage *usage);

/** The sentence on a storm of page faults in @profile, or NULL. The caller frees it. */
char *system_time_fault_notice(const struct profile *profile);
