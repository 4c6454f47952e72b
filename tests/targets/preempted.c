/*
 * Two threads on one core, of which one keeps waking up in the middle of the other's calls. After a
 * line on standard input each allocates in a function of its own name, and frees all of it.
 */
#include <sched.h>
#include <stdatomic.h>

#include "target.h"

#define WAKEUPS 2000
#define BLOCKS 16

static atomic_bool is_over;

static inline __attribute__((always_inline)) void use_blocks(size_t size)
{
    void *volatile blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(size);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

NOINLINE static void *busy(void *unused)
{
    name_thread("busy");
    REQUIRE(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
    while (!is_over)
        use_blocks(4000);
    return unused;
}

NOINLINE static void *waking(void *unused)
{
    name_thread("waking");
    for (int i = 0; i < WAKEUPS; i++) {
        usleep(1);
        void *volatile block = malloc(5000);
        free(block);
    }
    is_over = 1;
    return unused;
}

int main(void)
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    REQUIRE(sched_setaffinity(0, sizeof(core), &core) == 0);
    say_ready();
    await_line();
    pthread_t threads[] = {start_thread(busy, NULL), start_thread(waking, NULL)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    say("0");
    await_line();
}
