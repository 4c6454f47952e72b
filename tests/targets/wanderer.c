/*
 * Usage: wanderer DEPTH
 * Goes DEPTH calls down by a random path, naps there, and starts again: no stack comes twice.
 */
#include "target.h"

static NOINLINE void wander(int depth)
{
    char ballast[64];
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (!depth) {
        usleep(1000);
    } else if (random() & 1) {
        wander(depth - 1);
        __asm__ volatile("nop"); /* or the two calls would be merged */
    } else {
        wander(depth - 1);
    }
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    say_ready();
    for (;;)
        wander(atoi(argv[1]));
}
