/*
 * Reads the clock in a tight loop, and so sees each time that it was kept from running. It never
 * sleeps, so a gap with a voluntary context switch in it was a stop. A line of input prints the
 * gaps since the last one: {"elapsed_ns": N, "stops_ns": [...], "other_gaps_ns": [...]}.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

#include "target.h"

#define SHORTEST_GAP_NS 2000
#define MAX_GAPS (1 << 20)

static struct gap {
    int64_t length_ns;
    bool was_stop;
} gaps[MAX_GAPS];
static atomic_size_t gap_count;

static long voluntary_switches(void)
{
    struct rusage usage;
    REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_nvcsw;
}

static NOINLINE void *watch_the_clock(void *unused)
{
    name_thread("stopwatch");
    printf("ready %d\n", gettid());
    fflush(stdout);
    long switches = voluntary_switches();
    for (int64_t last_ns = now_ns(), time_ns;; last_ns = time_ns) {
        time_ns = now_ns();
        if (time_ns - last_ns < SHORTEST_GAP_NS)
            continue;
        long before = switches;
        switches = voluntary_switches();
        gaps[gap_count % MAX_GAPS] = (struct gap){time_ns - last_ns, switches != before};
        gap_count++;
        time_ns = now_ns();
    }
    return unused;
}

static void print_gaps(const char *name, size_t first, size_t end, bool stops)
{
    const char *separator = "";
    printf(", \"%s\": [", name);
    for (size_t i = first; i < end; i++) {
        if (gaps[i % MAX_GAPS].was_stop == stops) {
            printf("%s%lld", separator, (long long)gaps[i % MAX_GAPS].length_ns);
            separator = ",";
        }
    }
    printf("]");
}

static void *report_gaps(void *unused)
{
    for (;;) {
        size_t first = gap_count;
        int64_t start_ns = now_ns();
        await_line();
        size_t end = gap_count;
        printf("{\"elapsed_ns\": %lld", (long long)(now_ns() - start_ns));
        print_gaps("stops_ns", first, end, true);
        print_gaps("other_gaps_ns", first, end, false);
        say("}");
    }
    return unused;
}

/** For another language to call, when this is built as a library. */
void watch_in_this_thread(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    start_thread(report_gaps, NULL);
    watch_the_clock(NULL);
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    start_thread(watch_the_clock, NULL);
    report_gaps(NULL);
}
