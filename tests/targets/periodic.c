/* Usage: periodic PERIOD_US. Follows the clock: 30% of each period in early(), 70% in late(). */
#include "target.h"

static int64_t period_ns;

static inline __attribute__((always_inline)) int is_early(void)
{
    return now_ns() % period_ns < period_ns * 3 / 10;
}

static NOINLINE void early(void)
{
    while (is_early())
        burn(100);
}

static NOINLINE void late(void)
{
    while (!is_early())
        burn(100);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    period_ns = atol(argv[1]) * 1000;
    say_ready();
    for (;;) {
        early();
        late();
    }
}
