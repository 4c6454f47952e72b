/*
 * One thread works for 2 ms, then starts another that does so and ends, and so on in turn. The main
 * thread answers as tally.h says.
 */
#include "tally.h"

#define LIFE_NS 2000000

static struct tally tallies[] = {{.function = "lasting"}, {.function = "brief"}, {0}};

/** Returns the thread's CPU time. */
static inline __attribute__((always_inline)) int64_t work_until(int64_t cpu_ns)
{
    int64_t now;
    while ((now = read_clock_ns(CLOCK_THREAD_CPUTIME_ID)) < cpu_ns)
        burn(20000);
    return now;
}

static NOINLINE void *brief(void *unused)
{
    tallies[1].cpu_ns += work_until(LIFE_NS);
    return unused;
}

static NOINLINE void *lasting(void *unused)
{
    for (int64_t cpu_ns = 0;;) {
        int64_t before_ns = cpu_ns;
        cpu_ns = work_until(cpu_ns + LIFE_NS);
        tallies[0].cpu_ns += cpu_ns - before_ns;
        pthread_join(start_thread(brief, NULL), NULL);
    }
    return unused;
}

int main(void)
{
    start_thread(lasting, NULL);
    say_ready();
    tally_serve(tallies);
}
