/*
 * Usage: crasher DIRECTORY [deep]
 * Computes in two threads with a large heap. After a line of input one of them crashes, in the
 * midst of its work, and the core goes to the directory.
 */
#include <stdatomic.h>
#include <sys/resource.h>

#include "habits.h"

#define HEAP_BYTES (32 << 20)

static char *volatile heap;
static atomic_bool is_doomed;
static atomic_int working;
static bool is_deep;

static NOINLINE void compute(void *may_crash)
{
    working++;
    while (!may_crash || !is_doomed)
        burn(1000);
    __builtin_trap();
}

static void *work(void *may_crash)
{
    under_alloca(is_deep, compute, may_crash);
    return NULL;
}

int main(int argc, char **argv)
{
    struct rlimit limit;
    REQUIRE(argc > 1 && chdir(argv[1]) == 0 && getrlimit(RLIMIT_CORE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    REQUIRE(setrlimit(RLIMIT_CORE, &limit) == 0 && (heap = malloc(HEAP_BYTES)));
    memset(heap, 1, HEAP_BYTES);
    is_deep = has_word(argv, "deep");
    start_thread(work, NULL);
    start_thread(work, &is_doomed);
    while (working < 2)
        usleep(1000);
    say_ready();
    await_line();
    is_doomed = true;
    await_line();
}
