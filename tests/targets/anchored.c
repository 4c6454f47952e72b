/*
 * Usage: anchored THREADS RIVALS
 * That many threads wait for ever in a frame of variable size. Only the frame pointer leads out of
 * it, and /proc does not show that, so each has to be woken for a stop. It then waits long
 * for a core, since it has the lowest priority and RIVALS child processes compute.
 */
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "target.h"

static NOINLINE void wait_in_frame(size_t size)
{
    int words[size];
    words[0] = 0;
    for (;;)
        syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static NOINLINE void *waiter(void *size)
{
    name_thread("waiter");
    REQUIRE(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    wait_in_frame((size_t)size);
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (int rivals = atoi(argv[2]); rivals > 0; rivals--) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            burn(UINT64_MAX);
        }
    }
    for (size_t size = atoi(argv[1]); size > 0; size--)
        start_thread(waiter, (void *)size);
    say_ready();
    for (;;)
        await_line();
}
