/* How the recording went. */
#include "report/wording/topics.h"
#include "util/cleanup.h"
#include "util/text.h"

static const char *was_or_were(int64_t count)
{
    return count == 1 ? " was" : "s were";
}

static char *left_alone(const struct finding *finding)
{
    int64_t calls = finding->values[1], threads = MAX(finding->values[0], calls);
    AUTO_FREE char *reason = calls ? mem_printf("a stop may have cut %s system call%s short",
                                                text_count(calls).text, text_plural(calls))
                                   : mem_strdup("a stop could cut a system call short");
    return mem_printf("%s thread%s left alone, as %s, so %s is in no stack. Perf events would "
                      "sample it all without harm, but %s: %s",
                      text_count(threads).text, was_or_were(threads), reason,
                      finding->values[2] ? "some time in the kernel" : "some CPU time",
                      wording_fact(finding->detail), wording_fact(finding->fix));
}

char *wording_of_recording(const struct finding *finding)
{
    const int64_t *values = finding->values;
    switch (finding->kind) {
    case FINDING_RECORDING_FAILED:
        return mem_printf("%s%s%s", wording_fact(finding->detail), finding->fix ? "; " : "",
                          finding->fix ?: "");
    case FINDING_CHILD_REFUSED:
        return mem_strdup(wording_fact(finding->detail));
    case FINDING_PROCESSES_LEFT_OUT:
        return mem_printf("%s process%s left out, as attach-prof is limited to %s open files: "
                          "raise the limit with ulimit -n",
                          text_count(values[0]).text, values[0] == 1 ? " was" : "es were",
                          text_count(values[1]).text);
    case FINDING_FILES_LEFT_OUT:
        return mem_printf("frames or names may be missing, as attach-prof is limited to %s open "
                          "files and could not open all that it needs: raise the limit with "
                          "ulimit -n",
                          text_count(values[0]).text);
    case FINDING_WORK_IN_CHILDREN:
        return mem_printf(
            "the work is in child processes, which used %.0f%% CPU: add -s to profile them",
            100.0 * values[0] / MAX(values[1], 1));
    case FINDING_MISSED_TICKS:
        return mem_printf("sampling fell behind and missed %s of %s ticks: try a lower -F",
                          text_count(values[0]).text, text_count(values[1]).text);
    case FINDING_LATE_TICKS:
        return mem_printf("%s of %s ticks came late, as the sampler had to wait for a core: "
                          "shares within bursts of work may be skewed",
                          text_count(values[0]).text, text_count(values[1]).text);
    case FINDING_RATE_DROPPED:
        return mem_printf("the rate dropped to about %.3g Hz to keep pauses within --max-overhead",
                          (double)values[0] * values[1] / MAX(values[2], 1));
    case FINDING_REFUSED_STOPS:
        return mem_printf("%s stop%s refused: another tracer had the thread, or it changed user",
                          text_count(values[0]).text, was_or_were(values[0]));
    case FINDING_DROPPED_SNAPSHOTS:
        return mem_printf("sampling fell behind: %s sample%s dropped before being unwound",
                          text_count(values[0]).text, was_or_were(values[0]));
    case FINDING_SHORT_BURSTS:
        return mem_printf(
            "%s thread%s in bursts under %s: shares within such bursts are approximate",
            text_count(values[0]).text, values[0] == 1 ? " works" : "s work",
            text_duration(values[1]).text);
    case FINDING_THREADS_UNSAMPLED:
        return mem_printf("%s running thread%s no stack, as %s never caught on a core in time",
                          text_count(values[0]).text, values[0] == 1 ? " has" : "s have",
                          values[0] == 1 ? "it was" : "they were");
    case FINDING_CLOCKS_REFUSED:
        return mem_printf("%s thread%s refused a perf event, so samples of them are missing: %s",
                          text_count(values[0]).text, was_or_were(values[0]),
                          values[1]   ? "no descriptor was left (raise ulimit -n)"
                          : values[2] ? "no more memory could be locked (raise ulimit -l)"
                                      : wording_fact(finding->detail));
    case FINDING_LEFT_ALONE:
        return left_alone(finding);
    case FINDING_KERNEL_TIME_UNSEEN:
        return mem_printf("%.0f%% of the CPU time is in the kernel and in no stack, since %s: %s",
                          100.0 * values[0] / MAX(values[1], 1), wording_fact(finding->detail),
                          wording_fact(finding->fix));
    case FINDING_KERNEL_CHAINS_DENIED:
        return mem_printf("running threads have no kernel frames, since %s: %s",
                          wording_fact(finding->detail), wording_fact(finding->fix));
    case FINDING_FROZEN:
        return mem_printf("the cgroup %s is frozen, as by docker pause: no thread in it can run",
                          wording_fact(finding->subject));
    case FINDING_FOREIGN_UNIT:
        if (values[0] > 0)
            return mem_printf("the file has only %s sample%s, so the shares of %s are rough",
                              text_count(values[0]).text, text_plural(values[0]),
                              wording_fact(finding->subject));
        return mem_printf("what is shown as samples is the file's %s",
                          wording_fact(finding->subject));
    case FINDING_EVENTS_LEFT_OUT:
        return mem_printf("only the event %s is shown; --event chooses another: %s",
                          wording_fact(finding->subject), wording_fact(finding->detail));
    case FINDING_PERF_LOST:
        return mem_printf("perf lost %s sample%s", text_count(values[0]).text,
                          text_plural(values[0]));
    default:
        return NULL;
    }
}
