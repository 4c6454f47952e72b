/* Why allocation counters or sites are missing. */
#include <inttypes.h>

#include "report/wording/topics.h"
#include "util/text.h"

char *wording_of_allocation(const struct finding *finding)
{
    const char *subject = wording_fact(finding->subject), *error = wording_fact(finding->detail);
    const struct finding *cause = wording_next(finding);
    int64_t amount = finding->values[0];
    switch (finding->kind) {
    case FINDING_COUNTERS_MANAGED_HEAP:
        return mem_printf("%s has a heap of its own, with no counters for each thread", subject);
    case FINDING_COUNTERS_NO_SYMBOL:
        return mem_printf("no thread-local variable is called %s: was it stripped?", subject);
    case FINDING_COUNTERS_NO_SOURCE:
        return mem_printf("no %s counters in this process: try without --alloc-source", subject);
    case FINDING_COUNTERS_UNREADABLE:
        return mem_printf("%s: %s", subject, error);
    case FINDING_COUNTERS_REPLACED:
        return mem_printf("%s: %s; the %s counters are shown instead", wording_fact(cause->subject),
                          wording_fact(cause->detail), subject);
    case FINDING_COUNTERS_LOST:
        return mem_printf("process %" PRId64 " has had no allocation counters since it called exec",
                          finding->pid);
    case FINDING_SITES_UNREADABLE:
        return mem_printf("allocation sites cannot be sampled: %s%s%s", error,
                          finding->fix ? "; " : "", finding->fix ?: "");
    case FINDING_SITES_UNMANAGED:
        return mem_printf("allocation sites are those of malloc, not of the managed heap that "
                          "the %s counters measure",
                          subject);
    case FINDING_SITES_ONLY_MALLOC:
        return mem_printf("allocation sites are those of malloc, not of the managed heap of %s",
                          subject);
    case FINDING_SITES_LOST:
        return mem_printf("%s allocation-site sample%s of process %" PRId64 " could not be read in "
                          "time: the sites add up to less than the threads allocated",
                          text_count(amount).text, text_plural(amount), finding->pid);
    case FINDING_SITES_BEFORE_EXEC:
        return mem_printf("all allocation sites of process %" PRId64 " are from before it called "
                          "exec",
                          finding->pid);
    case FINDING_SITES_UNTIMED:
        return mem_strdup("the sites that a runtime added up itself are left out of this part of "
                          "the recording, as it does not say when they allocated");
    case FINDING_SITES_LAPSED:
        return mem_printf("allocation sites of process %" PRId64 " were not sampled for up to %s, "
                          "while attach-prof was held up",
                          finding->pid, text_duration(amount).text);
    case FINDING_SITES_UNFOLLOWED:
        return mem_printf("%s that process %" PRId64 " allocated could not be followed to the "
                          "end, and is missing from the live bytes",
                          text_bytes((double)amount).text, finding->pid);
    case FINDING_SITES_OVER_BUDGET:
        return mem_printf(
            "the recording ended early: after %s, the probes had taken %s of CPU from "
            "process %" PRId64 ". A longer -d or a higher --max-overhead allows more",
            text_duration(finding->values[1]).text, text_duration(amount).text, finding->pid);
    case FINDING_SITES_UNCOLLECTED:
        return mem_printf("the live bytes leave out the last %s of the %s that process %" PRId64
                          " allocated, which no garbage collection has judged yet",
                          text_bytes((double)amount).text,
                          text_bytes((double)finding->values[1]).text, finding->pid);
    case FINDING_SITES_NOT_PRELOADED:
        return mem_strdup(amount ? "the program is linked statically, so nothing can be preloaded; "
                                   "as root, try --probe"
                                 : "the program ran without libattach-prof.so: LD_PRELOAD was "
                                   "cleared or ignored, or it ended at once; as root, try --probe");
    case FINDING_SITES_MANAGED_HEAP:
        return mem_printf("%s has a heap of its own, whose sites take its own profiler", subject);
    case FINDING_SITES_NOT_ASKED:
        return mem_printf(
            "%s's memory profile is read only when recording with -m alloc or -m leak", subject);
    default:
        return NULL;
    }
}
