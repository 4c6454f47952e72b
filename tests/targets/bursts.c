/*
 * Usage: bursts BURST_US WAIT_US THREADS
 * Each thread spends 30/40/30% of a burst in three functions, and then sleeps.
 */
#include "target.h"

static uint64_t tenth; /* of a burst, in rounds */
static long wait_us;

static NOINLINE void first(void)
{
    burn(3 * tenth);
}

static NOINLINE void second(void)
{
    burn(4 * tenth);
}

static NOINLINE void third(void)
{
    burn(3 * tenth);
}

static NOINLINE void rest(void)
{
    nanosleep(&(struct timespec){wait_us / 1000000, wait_us % 1000000 * 1000}, NULL);
    KEEP_FRAME();
}

static void *worker(void *unused)
{
    for (;;) {
        first();
        second();
        third();
        rest();
    }
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    const int64_t rounds = 10000000;
    int64_t start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    burn(rounds);
    tenth = atol(argv[1]) * 100 * rounds / (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    wait_us = atol(argv[2]);

    name_thread("bursts");
    for (int i = atoi(argv[3]); i > 0; i--)
        start_thread(worker, NULL);
    name_thread("main");
    say_ready();
    await_line();
}
