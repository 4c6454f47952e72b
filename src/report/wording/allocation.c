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
        return mem_printf("allocation sites cannot be sampled: %s", error);
    case FINDING_SITES_UNMANAGED:
        return mem_printf("allocation sites are those of malloc, not of the managed heap that "
                          "the %s counters measure",
                          subject);
    case FINDING_SITES_LOST:
        return mem_printf("%s allocation-site sample%s of process %" PRId64 " could not be read in "
                          "time: the sites add up to less than the threads allocated",
                          text_count(amount).text, text_plural(amount), finding->pid);
    case FINDING_SITES_LAPSED:
        return mem_printf("allocation sites of process %" PRId64 " were not sampled for up to %s, "
                          "while attach-prof was held up",
                          finding->pid, text_duration(amount).text);
    default:
        return NULL;
    }
}
