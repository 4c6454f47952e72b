/*
 * Usage: brood PROCESSES THREADS [NAP_MS]
 * That many processes, this one included, each with that many threads. They wait for good, or with
 * NAP_MS do a little work between naps. Says "ready" and the pids.
 */
#include <poll.h>
#include <signal.h>

#include "target.h"

static int arrivals[2], nap_ms = -1;

static NOINLINE void *live(void *unused)
{
    REQUIRE(write(arrivals[1], "", 1) == 1);
    for (;;) {
        poll(NULL, 0, nap_ms);
        burn(1000);
    }
    return unused;
}

static void start_threads(int count)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; i < count; i++)
        start_thread(live, NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 || argc == 4);
    int processes = atoi(argv[1]), threads = atoi(argv[2]);
    if (argc == 4)
        nap_ms = atoi(argv[3]);
    REQUIRE(pipe(arrivals) == 0);
    pid_t *pids = calloc(processes, sizeof(*pids));
    pids[0] = getpid();
    for (int i = 1; i < processes; i++) {
        REQUIRE((pids[i] = fork()) >= 0);
        if (!pids[i]) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            start_threads(threads - 1);
            live(NULL);
        }
    }
    start_threads(threads - 1);
    for (int i = 1; i < processes * threads; i++)
        REQUIRE(read(arrivals[0], &(char){0}, 1) == 1);
    printf("ready");
    for (int i = 0; i < processes; i++)
        printf(" %d", pids[i]);
    say("");
    live(NULL);
}
