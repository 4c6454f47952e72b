/* Runs through frames of every kind that a compiler makes, with several ways out of each. */
#include <string.h>

#include "target.h"

static NOINLINE int compare(const void *a, const void *b)
{
    char text[16];
    if (a == b)
        return 0;
    snprintf(text, sizeof(text), "%d", *(const int *)a);
    return atoi(text) - *(const int *)b;
}

static NOINLINE long recurse(long depth)
{
    return depth < 2 ? depth : 3 * recurse(depth - 1) + recurse(depth - 2);
}

static NOINLINE long end_in_a_jump(long depth)
{
    long sum = recurse(depth);
    return sum & 1 ? recurse(sum & 3) : sum + 1;
}

static NOINLINE long of_varying_size(long size)
{
    char buffer[size + 5];
    memset(buffer, (int)size, sizeof(buffer));
    __asm__ volatile("" : : "r"(buffer) : "memory");
    return end_in_a_jump(buffer[2] & 3) + 1;
}

static NOINLINE long large(long size)
{
    volatile char buffer[70000];
    buffer[size] = 1;
    return of_varying_size(size) + buffer[size];
}

int main(void)
{
    say_ready();
    for (long turn = 0;; turn++) {
        int numbers[] = {3, (int)turn & 7, 1};
        qsort(numbers, 3, sizeof(*numbers), compare);
        volatile long result = large(turn & 7);
        (void)result;
    }
}
