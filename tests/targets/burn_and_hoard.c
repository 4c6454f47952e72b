/* Something for other profilers to find: CPU time in burn(), and live bytes from hoard(). */
#include <stdlib.h>
#include <time.h>

static void *volatile kept;

__attribute__((noinline)) static void burn(void)
{
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (volatile int i = 0; i < 1000000; i++)
            ;
    }
}

__attribute__((noinline)) static void hoard(void)
{
    for (int i = 0; i < 200; i++)
        kept = malloc(100000);
}

int main(void)
{
    burn();
    hoard();
    return 0;
}
