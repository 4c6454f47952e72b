/*
 * Leaks 70/20/10 from three functions in three threads, beside two threads that allocate a hundred
 * times as much and keep nothing. All take mixed sizes.
 *
 * After a line on standard input it leaks argv[1] MiB, evenly over at least argv[2] seconds, and
 * prints what each function has kept or churned, by malloc_usable_size(). It then waits for the end
 * of input.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "target.h"

#define ROUNDS 200
#define CHURN_FACTOR 100
#define REQUEST_BLOCKS 64

struct worker {
    const char *name;
    size_t (*work)(unsigned *seed);
    double share; /* of the leak */
    size_t bytes;
    pthread_t thread;
};

static double leak_bytes, seconds;
static void *volatile escape;

/** Each power of two from @least up to 128 times that is as likely as the others. */
static size_t mixed_size(unsigned *seed, size_t least)
{
    size_t base = least << rand_r(seed) % 7;
    return base + rand_r(seed) % base;
}

/** Inlined, so that a sample's innermost real frame is the worker's. */
static inline __attribute__((always_inline)) size_t keep(void *block)
{
    escape = block;
    return malloc_usable_size(block);
}

NOINLINE static size_t leak_most(unsigned *seed)
{
    return keep(malloc(mixed_size(seed, 32)));
}

NOINLINE static size_t leak_some(unsigned *seed)
{
    void *small = escape = malloc(mixed_size(seed, 8));
    return keep(realloc(small, mixed_size(seed, 128)));
}

NOINLINE static size_t leak_little(unsigned *seed)
{
    size_t size = mixed_size(seed, 64);
    return keep(rand_r(seed) % 2 ? calloc(1, size) : aligned_alloc(64, size / 64 * 64));
}

/** A request that frees its blocks at its end. */
NOINLINE static size_t churn_request(unsigned *seed)
{
    void *blocks[REQUEST_BLOCKS];
    size_t bytes = 0;
    for (int i = 0; i < REQUEST_BLOCKS; i++)
        bytes += keep(blocks[i] = malloc(mixed_size(seed, 512)));
    for (int i = 0; i < REQUEST_BLOCKS; i++)
        free(blocks[i]);
    return bytes;
}

/** A buffer that grows, and is then dropped. */
NOINLINE static size_t churn_buffer(unsigned *seed)
{
    void *first = malloc(mixed_size(seed, 256));
    size_t bytes = keep(first);
    void *grown = realloc(first, mixed_size(seed, 1024));
    bytes += keep(grown);
    free(grown);
    return bytes;
}

static void *run(void *argument)
{
    struct worker *worker = argument;
    name_thread(worker->name);
    unsigned seed = (unsigned)(worker->share * 1000) + (unsigned char)worker->name[6];
    for (int round = 1; round <= ROUNDS; round++) {
        while ((double)worker->bytes < leak_bytes * worker->share * round / ROUNDS)
            worker->bytes += worker->work(&seed);
        nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9 / ROUNDS)}, NULL);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    leak_bytes = (argc > 1 ? strtod(argv[1], NULL) : 32) * 1024 * 1024;
    seconds = argc > 2 ? strtod(argv[2], NULL) : 1;
    struct worker workers[] = {
        {.name = "leak_most", leak_most, 0.7},
        {.name = "leak_some", leak_some, 0.2},
        {.name = "leak_little", leak_little, 0.1},
        {.name = "churn_request", churn_request, CHURN_FACTOR * 0.5},
        {.name = "churn_buffer", churn_buffer, CHURN_FACTOR * 0.5},
    };
    const size_t count = sizeof(workers) / sizeof(workers[0]);
    say_ready();
    await_line();
    for (size_t i = 0; i < count; i++)
        workers[i].thread = start_thread(run, &workers[i]);
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        printf("%s\"%s\": %zu", i ? ", " : "{", workers[i].name, workers[i].bytes);
    }
    say("}");
    while (getchar() != EOF)
        continue;
    return 0;
}
