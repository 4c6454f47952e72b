/*
 * Usage: crowd IDLE BUSY
 * That many threads wait for a semaphore, and that many work. Each line of input wakes one of the
 * idle ones, which works for 200 ms and prints its tid and its own CPU clock.
 */
#include <semaphore.h>

#include "target.h"

static sem_t arrived, woken;

static NOINLINE void late_work(void)
{
    while (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) < 200000000)
        burn(100000);
}

static NOINLINE void *idle(void *unused)
{
    name_thread("idle");
    sem_post(&arrived);
    sem_wait(&woken);
    late_work();
    printf("[%d, %lld]\n", gettid(), (long long)read_clock_ns(CLOCK_THREAD_CPUTIME_ID));
    fflush(stdout);
    for (;;)
        pause();
    return unused;
}

static NOINLINE void *busy(void *unused)
{
    name_thread("busy");
    sem_post(&arrived);
    for (;;)
        burn(100000);
    return unused;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    pthread_setattr_default_np(&small);
    sem_init(&arrived, 0, 0);
    sem_init(&woken, 0, 0);

    int idle_count = atoi(argv[1]), count = idle_count + atoi(argv[2]);
    for (int i = 0; i < count; i++)
        start_thread(i < idle_count ? idle : busy, NULL);
    for (int i = 0; i < count; i++)
        sem_wait(&arrived);
    say_ready();
    for (;;) {
        await_line();
        sem_post(&woken);
    }
}
