/*
 * Usage: bursts BURST_US WAIT_US THREADS
 * Each thread spends 30/40/30% of a burst in three functions, and then sleeps. The main thread
 * answers as tally.h says.
 */
#include "tally.h"

static uint64_t tenth; /* of a burst, in rounds */
static long wait_us;

enum {
    FIRST,
    SECOND,
    THIRD,
    REST
};
static struct tally tallies[] = {
    [FIRST] = {.function = "first"},
    [SECOND] = {.function = "second"},
    [THIRD] = {.function = "third"},
    [REST] = {.function = "rest"},
    {0},
};

static NOINLINE void first(void)
{
    burn(3 * tenth);
    tally_add(&tallies[FIRST]);
}

static NOINLINE void second(void)
{
    burn(4 * tenth);
    tally_add(&tallies[SECOND]);
}

static NOINLINE void third(void)
{
    burn(3 * tenth);
    tally_add(&tallies[THIRD]);
}

static NOINLINE void rest(void)
{
    nanosleep(&(struct timespec){wait_us / 1000000, wait_us % 1000000 * 1000}, NULL);
    tally_add(&tallies[REST]);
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
    tally_serve(tallies);
}
