/* A target's own account of the time that its functions take, to judge a profile by. */
#pragma once

#include <stdatomic.h>

#include "target.h"

struct tally {
    const char *function;
    atomic_llong cpu_ns, wall_ns;
};

/**
 * Add to @tally the time since this thread's previous call. Call it last in each function: being
 * inlined, it leaves the cost of reading the clocks in that function's stacks.
 */
static inline __attribute__((always_inline)) void tally_add(struct tally *tally)
{
    static __thread int64_t last_cpu_ns, last_wall_ns;
    int64_t cpu_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID), wall_ns = now_ns();
    if (last_wall_ns) {
        tally->cpu_ns += cpu_ns - last_cpu_ns;
        tally->wall_ns += wall_ns - last_wall_ns;
    }
    last_cpu_ns = cpu_ns;
    last_wall_ns = wall_ns;
}

static inline int64_t tally_total_cpu_ns(struct tally *tallies)
{
    int64_t total_ns = 0;
    for (struct tally *tally = tallies; tally->function; tally++)
        total_ns += tally->cpu_ns;
    return total_ns;
}

/**
 * Answer each line of input, a number of milliseconds, once the functions have used that much more
 * CPU time, with what each took meanwhile. @tallies ends with one that has no function.
 */
static inline _Noreturn void tally_serve(struct tally *tallies)
{
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        for (struct tally *tally = tallies; tally->function; tally++)
            tally->cpu_ns = tally->wall_ns = 0;
        while (tally_total_cpu_ns(tallies) < atoll(line) * 1000000)
            usleep(100000);
        for (struct tally *tally = tallies; tally->function; tally++)
            printf("%s\"%s\": {\"cpu_ns\": %lld, \"wall_ns\": %lld}", tally == tallies ? "{" : ", ",
                   tally->function, tally->cpu_ns, tally->wall_ns);
        say("}");
    }
    _exit(0);
}
