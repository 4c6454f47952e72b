/*
 * Usage: split THREADS MILLISECONDS
 * On a line of input, each thread works that long, 60/30/10 in three functions. Then the threads'
 * own CPU clocks are printed, and they stay. With 0 milliseconds they work from the start, for
 * ever.
 */
#include "target.h"

#define MAX_THREADS 64
#define UNIT 20000

static int64_t work_ns, spent_ns[MAX_THREADS];
static pthread_barrier_t gate;

static NOINLINE void sixty(void)
{
    burn(6 * UNIT);
}

static NOINLINE void thirty(void)
{
    burn(3 * UNIT);
}

static NOINLINE void ten(void)
{
    burn(UNIT);
}

static NOINLINE void *worker(void *slot)
{
    char name[16];
    snprintf(name, sizeof(name), "worker-%d", (int)((int64_t *)slot - spent_ns));
    name_thread(name);
    pthread_barrier_wait(&gate);
    if (work_ns)
        pthread_barrier_wait(&gate);
    do {
        for (int i = 0; i < 20; i++) {
            sixty();
            thirty();
            ten();
        }
        *(int64_t *)slot = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    } while (!work_ns || *(int64_t *)slot < work_ns);
    pthread_barrier_wait(&gate);
    for (;;)
        pause();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    int threads = atoi(argv[1]);
    work_ns = atoll(argv[2]) * 1000000;
    REQUIRE(threads <= MAX_THREADS);
    pthread_barrier_init(&gate, NULL, threads + 1);
    for (int i = 0; i < threads; i++)
        start_thread(worker, &spent_ns[i]);
    pthread_barrier_wait(&gate);
    say_ready();
    await_line();
    if (!work_ns)
        return 0;

    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    for (int i = 0; i < threads; i++)
        printf("%s\"worker-%d\": %lld", i ? ", " : "{", i, (long long)spent_ns[i]);
    say("}");
    await_line();
}
