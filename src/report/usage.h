/* What threads and processes used, summed over any group of them. */
#pragma once

#include "report/measure.h"

/** Each figure is NAN until something that knows it has been added. */
struct usage {
    size_t threads;
    double cores;                /* CPU time over the time sampled */
    double alloc_rate, net_rate; /* bytes per second */
    double fault_rate;           /* page faults per second */
    double alloc_bytes, net_bytes;
    double site_bytes; /* by the weight that a summary shows, which fills it in */
    double rss_bytes, rss_growth_bytes, heap_growth_bytes; /* of processes */

    /* Of the threads whose CPU time is known to be split into user and system time. */
    double split_ns, split_cores, system_cores;

    /* Rates are over the time that this process was sampled; the profile's for PROFILE_NONE. */
    uint32_t process;
    double presence; /* that time as a share of the profile's; NAN while nothing is added */
};

struct usage usage_none(void);

/** Processes need not have run at the same time, so their sum is over the whole profile. */
void usage_add(struct usage *sum, const struct usage *added);

/** How long @process, which may be PROFILE_NONE, was sampled; NAN if that is unknown or 0. */
double usage_observed_ns(const struct profile *profile, uint32_t process);

/** What to call @process in a row or a heading, as by title_shorten(). The caller frees it. */
char *usage_process_title(const struct profile_process *process);

struct usage usage_of_thread(const struct profile *profile, const struct profile_thread *thread);

/** One for each process of @profile. The caller frees the array. */
struct usage *usage_of_processes(const struct profile *profile);

/**
 * The sum of those @usages that are @chosen, or of all for NULL. Its memory is that of the largest
 * set of processes that were there together.
 */
struct usage usage_of_all(const struct profile *profile, const struct usage *usages,
                          const bool *chosen);

/** For each thread, the bytes of its stacks by @weight, or NAN. The caller frees the array. */
double *usage_site_bytes(const struct profile *profile, enum profile_weight weight);

/** Sums over all stacks. Frames, apart from the kernel's, count once for each sample or byte. */
struct sample_totals {
    double samples, incomplete, frames, unnamed_frames;
};

struct sample_totals sample_totals(const struct profile *profile, enum measure measure);
