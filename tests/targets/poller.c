/*
 * Usage: poller poll|select|ready
 * Never sleeps. About half of its time is a call with no timeout over 500 descriptors, which are
 * idle or, for "ready", all readable. The main thread answers as tally.h says.
 */
#include <poll.h>
#include <string.h>
#include <sys/select.h>

#include "tally.h"

#define DESCRIPTORS 500

static struct tally tallies[] = {{.function = "compute"}, {.function = "ask"}, {0}};
static struct pollfd sources[DESCRIPTORS];
static fd_set all;
static int uses_select;
static uint64_t rounds;

static NOINLINE void compute(void)
{
    burn(rounds);
    tally_add(&tallies[0]);
}

static NOINLINE void ask(void)
{
    fd_set readable = all;
    if (uses_select)
        select(FD_SETSIZE, &readable, NULL, NULL, &(struct timeval){0});
    else
        poll(sources, DESCRIPTORS, 0);
    tally_add(&tallies[1]);
}

static void *worker(void *unused)
{
    name_thread("poller");
    rounds = 10000;
    for (int i = 0; i < 1000; i++) {
        compute();
        ask();
    }
    rounds = rounds * tallies[1].cpu_ns / tallies[0].cpu_ns;
    for (say_ready();; ask())
        compute();
    return unused;
}

int main(int argc, char **argv)
{
    int ends[2];
    REQUIRE(argc == 2 && pipe(ends) == 0);
    uses_select = strcmp(argv[1], "select") == 0;
    if (strcmp(argv[1], "ready") == 0)
        REQUIRE(write(ends[1], "", 1) == 1);
    for (int i = 0; i < DESCRIPTORS; i++) {
        sources[i] = (struct pollfd){dup(ends[0]), POLLIN, 0};
        REQUIRE(sources[i].fd >= 0);
        FD_SET(sources[i].fd, &all);
    }
    name_thread("main");
    start_thread(worker, NULL);
    tally_serve(tallies);
}
