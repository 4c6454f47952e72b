/*
 * Reads the clock in a tight loop, and so sees each time that it was kept from running.
 * A line of input prints the gaps since the last one: {"elapsed_ns": N, "gaps_ns": [...]}.
 */
#include <stdatomic.h>

#include "target.h"

#define SHORTEST_GAP_NS 2000
#define MAX_GAPS (1 << 20)

static int64_t gaps_ns[MAX_GAPS];
static atomic_size_t gap_count;

static NOINLINE void *watch_the_clock(void *unused)
{
    name_thread("stopwatch");
    printf("ready %d\n", gettid());
    fflush(stdout);
    for (int64_t last_ns = now_ns(), time_ns;; last_ns = time_ns) {
        time_ns = now_ns();
        if (time_ns - last_ns >= SHORTEST_GAP_NS) {
            gaps_ns[gap_count % MAX_GAPS] = time_ns - last_ns;
            gap_count++;
        }
    }
    return unused;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    start_thread(watch_the_clock, NULL);
    for (;;) {
        size_t first = gap_count;
        int64_t start_ns = now_ns();
        await_line();
        size_t end = gap_count;
        printf("{\"elapsed_ns\": %lld, \"gaps_ns\": [", (long long)(now_ns() - start_ns));
        for (size_t i = first; i < end; i++)
            printf("%s%lld", i > first ? "," : "", (long long)gaps_ns[i % MAX_GAPS]);
        say("]}");
    }
}
