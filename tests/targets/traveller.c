/* Calls through the PLT from an inlined function, beside a thread that waits in read(). */
#include "target.h"

static inline __attribute__((always_inline)) long inner(long value)
{
    return labs(value) - 7;
}

static NOINLINE void outer(void)
{
    for (volatile long value = 0;;)
        value = inner(value);
}

static NOINLINE void *wait_for_nothing(void *unused)
{
    int sides[2];
    name_thread("waiter");
    REQUIRE(pipe(sides) == 0 && read(sides[0], &(char){0}, 1) == 1);
    return unused;
}

int main(void)
{
    start_thread(wait_for_nothing, NULL);
    say_ready();
    outer();
}
