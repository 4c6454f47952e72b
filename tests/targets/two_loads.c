/* One thread computes and one allocates. After a line of input, the first moves to other work. */
#include <stdatomic.h>

#include "target.h"

__thread uint64_t attach_prof_counters;
static atomic_int has_moved_on;

static NOINLINE void first_phase(void)
{
    while (!has_moved_on)
        burn(100000);
}

static NOINLINE void second_phase(void)
{
    while (has_moved_on)
        burn(100001);
}

static NOINLINE void *compute(void *unused)
{
    name_thread("cruncher");
    first_phase();
    second_phase();
    return unused;
}

/* The counter follows the clock, so its rate is 100 MB/s however busy the machine is. */
static NOINLINE void *allocate(void *unused)
{
    name_thread("allocator");
    for (int64_t start_ns = now_ns();; usleep(10000))
        attach_prof_counters = (now_ns() - start_ns) / 10;
    return unused;
}

int main(void)
{
    start_thread(compute, NULL);
    start_thread(allocate, NULL);
    say_ready();
    await_line();
    has_moved_on = 1;
    await_line();
}
