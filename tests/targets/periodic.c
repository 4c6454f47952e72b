/*
 * Usage: periodic PERIOD_US [tally]
 * Follows the clock: each tenth of a period is spent in a function of its own, tenth_0() to
 * tenth_9(). With "tally", a second thread answers as tally.h says.
 */
#include "tally.h"

#define EACH_TENTH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

static int64_t period_ns;

#define TALLY(n) {.function = "tenth_" #n},
static struct tally tallies[] = {EACH_TENTH(TALLY){0}};

#define DEFINE(n)                                                                                  \
    static NOINLINE void tenth_##n(void)                                                           \
    {                                                                                              \
        while (now_ns() % period_ns * 10 / period_ns == (n))                                       \
            burn(100);                                                                             \
        tally_add(&tallies[n]);                                                                    \
    }
EACH_TENTH(DEFINE)

static void *serve(void *unused)
{
    (void)unused;
    name_thread("tally");
    tally_serve(tallies);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 || argc == 3);
    period_ns = atol(argv[1]) * 1000;
    if (argc == 3)
        start_thread(serve, NULL);
    say_ready();
    for (;;) {
#define CALL(n) tenth_##n();
        EACH_TENTH(CALL)
    }
}
