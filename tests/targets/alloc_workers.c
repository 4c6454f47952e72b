/*
 * Three workers allocate through a backend, and one thread never does. Each line is a command, and
 * is answered with the workers' figures:
 *   NUMBER     allocate in proportion to it
 *   load PATH  replace the backend with this library
 *   fill       use up the addresses above the gap between the loader's code and its data
 *   replace    worker-1 exits, and "heir", which gets its memory, takes its place
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>

#include "alloc_backend.h"
#include "target.h"

#define WORKERS 3
#define QUIT UINT64_MAX

#ifdef LOADS_BACKEND
#ifdef __GLIBC__
/* glibc gives its spare static storage to no library that is aligned more strictly than that. */
__thread char aligned_like_the_backend __attribute__((aligned(64)));
#endif
static struct figures (*work)(uint64_t amount);
#else
static struct figures (*work)(uint64_t amount) = backend_work;
#endif

static sem_t done;

static struct worker {
    const char *name;
    pthread_t thread;
    sem_t go;
    uint64_t amount;
    struct figures figures;
} workers[] = {{.name = "worker-1"}, {.name = "worker-2"}, {.name = "worker-3"}, {.name = "idle"}};

static void *run(void *argument)
{
    struct worker *worker = argument;
    name_thread(worker->name);
    for (;;) {
        sem_post(&done);
        REQUIRE(sem_wait(&worker->go) == 0);
        if (worker->amount == QUIT)
            return NULL;
        worker->figures = work(worker->amount);
    }
}

static void start(struct worker *worker)
{
    worker->figures = (struct figures){0};
    sem_init(&worker->go, 0, 0);
    worker->thread = start_thread(run, worker);
    sem_wait(&done);
}

static void order(struct worker *worker, uint64_t amount)
{
    worker->amount = amount;
    sem_post(&worker->go);
}

static void obey(const char *command)
{
    if (strcmp(command, "replace") == 0) {
        order(&workers[0], QUIT);
        pthread_join(workers[0].thread, NULL);
        workers[0].name = "heir";
        start(&workers[0]);
        order(&workers[0], 1000000000);
        sem_wait(&done);
#ifdef LOADS_BACKEND
    } else if (strncmp(command, "load ", 5) == 0) {
        static void *library;
        REQUIRE(!library || dlclose(library) == 0);
        REQUIRE((library = dlopen(command + 5, RTLD_NOW)) != NULL);
        work = (__typeof__(work))dlsym(library, "backend_work");
    } else if (strcmp(command, "fill") == 0) {
        char *data = dlsym(RTLD_DEFAULT, "_rtld_global");
        while ((char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) > data)
            REQUIRE(data);
#endif
    } else {
        for (int i = 0; i < WORKERS; i++)
            order(&workers[i], (i + 1) * strtoull(command, NULL, 10));
        for (int i = 0; i < WORKERS; i++)
            sem_wait(&done);
    }
}

int main(void)
{
    sem_init(&done, 0, 0);
    for (int i = 0; i <= WORKERS; i++)
        start(&workers[i]);
    say_ready();
    for (char line[4096]; fgets(line, sizeof(line), stdin);) {
        line[strcspn(line, "\n")] = '\0';
        obey(line);
        for (int i = 0; i < WORKERS; i++) {
            const struct figures *figures = &workers[i].figures;
            printf("%s\"%s\": {\"total_bytes\": %" PRIu64 ", \"freed_bytes\": %" PRIu64
                   ", \"count\": %" PRIu64 "}",
                   i ? ", " : "{", workers[i].name, figures->bytes, figures->freed_bytes,
                   figures->count);
        }
        say("}");
    }
    return 0;
}
