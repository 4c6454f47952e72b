/*
 * Usage: diver DEPTH [later]
 * A coroutine, whose stack has no end that a profiler could know, blocks for good DEPTH calls of
 * 4 KiB down. With "later" it first waits near the surface for a line of input, and works there
 * for 200 ms. It then dives in silence: a write could have it sampled at the bottom while it runs.
 */
#include <ucontext.h>

#include "target.h"

/* Static, and so far from the main stack and from any thread's block. The top MiB is not used. */
static char memory[8 << 20];
static int depth, is_later;

static NOINLINE void at_the_bottom(void)
{
    if (!is_later)
        say_ready();
    for (;;)
        pause();
}

static NOINLINE void dive(int calls)
{
    char ballast[4096];
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (calls > 1)
        dive(calls - 1);
    else
        at_the_bottom();
    KEEP_FRAME();
}

static NOINLINE void at_the_surface(void)
{
    if (is_later) {
        say_ready();
        await_line();
        while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200000000)
            burn(100000);
    }
    dive(depth);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 || argc == 3);
    depth = atoi(argv[1]);
    is_later = argc == 3;
    static ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof(memory) - (1 << 20)};
    makecontext(&inside, at_the_surface, 0);
    swapcontext(&outside, &inside);
}
