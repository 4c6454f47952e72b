/*
 * Says "ready" with the addresses of its code and its stack. Then it obeys each line of input:
 *   NUMBER  counts that many bytes as allocated, works for 300 ms, and prints its counter
 *   exec    runs itself again, with the same arguments and environment
 */
#include <attach-prof/counters.h>
#include <string.h>

#include "target.h"

#define WORK_NS 300000000

ATTACH_PROF_DEFINE_COUNTERS;

int main(int argc, char **argv)
{
    REQUIRE(argc == 1);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    dprintf(STDOUT_FILENO, "ready %p %p\n", (void *)main, (void *)argv);
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        if (strcmp(line, "exec\n") == 0)
            REQUIRE(execv(argv[0], argv) == 0);
        attach_prof_counters.allocated_bytes += strtoull(line, NULL, 10);
        int64_t end_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID) + WORK_NS;
        while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
            burn(100000);
        dprintf(STDOUT_FILENO, "%llu\n", (unsigned long long)attach_prof_counters.allocated_bytes);
    }
}
