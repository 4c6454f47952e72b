#include "report/emptiness.h"

#include "report/wording/wording.h"

#define IDLE_CORES 0.01

static bool has_sites(const struct profile_process *process, enum measure measure)
{
    return profile_known(profile_site_samples(process, (enum profile_weight)measure));
}

static char *usual_ways(enum measure measure)
{
    return mem_printf("as root, add --probe; or start the program with attach-prof -m %s -- "
                      "COMMAND, or with LD_PRELOAD=libattach-prof.so",
                      measure == MEASURE_LIVE ? "leak" : "alloc");
}

char *emptiness_of_sites(const struct profile_process *process, enum measure measure)
{
    if (has_sites(process, measure))
        return NULL;
    if (process->sites_unavailable && process->sites_unavailable->kind != FINDING_SITES_NEED_SOURCE)
        return wording_of(process->sites_unavailable);
    if (profile_known(process->alloc_site_samples))
        return mem_strdup("this recording did not follow blocks: record again with -m leak");
    if (process->managed_heap)
        return wording_of(
            &(struct finding){FINDING_SITES_MANAGED_HEAP, .subject = process->managed_heap});
    return usual_ways(measure);
}

static bool has_busy_children(const struct profile *profile)
{
    VEC_FOREACH (warning, &profile->warnings) {
        if ((*warning)->kind == FINDING_WORK_IN_CHILDREN)
            return true;
    }
    return false;
}

static struct error *nothing_sampled(const struct profile *profile, enum measure measure)
{
    bool all_freed = measure == MEASURE_LIVE && measure_total(MEASURE_ALLOC, profile) > 0;
    struct error *error =
        error_new(ERROR_EMPTY, all_freed ? "every sampled block has been freed"
                                         : "too little was allocated to sample a site");
    if (has_busy_children(profile))
        return error_hint(error, "add -s, as the work is done in child processes");
    return error_hint(error, all_freed ? "if the process grows, record for longer, or see where "
                                         "with attach-prof heap -d"
                                       : "record for longer, or while the process is under load");
}

static struct error *explain_no_bytes(const struct profile *profile, enum measure measure)
{
    /* A wrapper script comes before the program that it starts, and has less to tell. */
    const struct profile_process *telling = NULL;
    VEC_FOREACH (process, &profile->processes) {
        if (has_sites(process, measure))
            return nothing_sampled(profile, measure);
        if (!telling || process->rss_end_bytes > telling->rss_end_bytes)
            telling = process;
    }
    AUTO_FREE char *advice = telling ? emptiness_of_sites(telling, measure) : usual_ways(measure);
    return error_hint(error_new(ERROR_EMPTY, measure == MEASURE_LIVE
                                                 ? "there are no samples of live blocks"
                                                 : "there are no samples of allocation sites"),
                      "%s", advice);
}

bool emptiness_is_idleness(enum measure measure, const struct profile *profile)
{
    if (measure_total(measure, profile) > 0 || profile_is_foreign(profile))
        return false;
    if (measure_is_bytes(measure)) {
        VEC_FOREACH (process, &profile->processes) {
            if (has_sites(process, measure))
                return true;
        }
        return false;
    }
    /* Threads may have run without being caught at it. */
    double cpu_ns = 0;
    VEC_FOREACH (thread, &profile->threads)
        cpu_ns += (double)MAX(thread->cpu_ns, 0);
    return measure == MEASURE_CPU && cpu_ns < IDLE_CORES * (double)profile->duration_ns;
}

struct error *emptiness_check(enum measure measure, const struct profile *profile)
{
    if (measure_total(measure, profile) > 0)
        return NULL;
    if (profile_is_foreign(profile) && measure == MEASURE_WALL)
        return error_hint(error_new(ERROR_EMPTY, "no stack has any wall time"),
                          "the tool that made this file did not record it: leave out -m");
    if (measure_is_bytes(measure))
        return explain_no_bytes(profile, measure);
    if (measure == MEASURE_CPU && measure_total(MEASURE_WALL, profile) > 0)
        return error_hint(error_new(ERROR_EMPTY, "no thread was caught running"),
                          "use -m wall to see where the threads wait, or record under load");
    return error_hint(error_new(ERROR_EMPTY, "no stack has any %s", measure_name(measure)),
                      "record for longer, or choose another weight with -m");
}
