/*
 * Keeps 150 threads alive, each for 20 ms, which is long enough to be seen by a sampler.
 * Each line of input is answered with how many have come and gone.
 */
#include <stdatomic.h>

#include "target.h"

#define ALIVE 150
#define LIFE_US 20000

static atomic_long ended;

static void *visit(void *unused)
{
    name_thread("visitor");
    usleep(LIFE_US);
    return unused;
}

static _Noreturn void *replace_visitors(void *unused)
{
    static pthread_t visitors[ALIVE];
    for (long i = 0;; i++) {
        if (i >= ALIVE) {
            pthread_join(visitors[i % ALIVE], NULL);
            ended++;
        }
        visitors[i % ALIVE] = start_thread(visit, unused);
    }
}

int main(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 * 1024);
    pthread_setattr_default_np(&small);
    start_thread(replace_visitors, NULL);
    say_ready();
    for (;;) {
        await_line();
        printf("%ld\n", (long)ended);
        fflush(stdout);
    }
}
