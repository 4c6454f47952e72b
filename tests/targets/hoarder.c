/*
 * Shapes its heap as it is told, one command a line, and answers each with "done". Reading and
 * answering allocate nothing, so that between two commands the heap is at rest.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>

#include "target.h"

#define PAGE 4096
#define CHURNED_BLOCKS 2000
#define MAX_THREADS 64

struct order {
    char verb[16], name[16];
    size_t size, count;
};

static sem_t obeyed;
static void *volatile kept;
static struct worker {
    char name[16];
    sem_t ordered;
    struct order order;
} workers[MAX_THREADS];

static uint64_t next_random(void)
{
    static __thread uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 33;
}

static void *filled(size_t size)
{
    void *block = malloc(size);
    REQUIRE(block);
    return kept = memset(block, 'x', size);
}

static void *mapped(size_t size, int flags, int fd)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

/** Blocks of any size up to @size, of which half are freed again: in order, or at random. */
static void mix(size_t size, size_t count, int shuffles)
{
    void **blocks = mapped(count * sizeof(*blocks), MAP_PRIVATE | MAP_ANONYMOUS, -1);
    for (size_t i = 0; i < count; i++)
        blocks[i] = filled(1 + next_random() % size);
    for (size_t i = 0; i < count; i++) {
        size_t chosen = shuffles ? next_random() % count : i;
        if (shuffles || next_random() % 2) {
            free(blocks[chosen]);
            blocks[chosen] = NULL;
        }
    }
    munmap(blocks, count * sizeof(*blocks));
}

/** Free large blocks between small ones that stay, so that none can be merged or given back. */
static void fragment(size_t size, size_t count)
{
    void **list = NULL;
    for (size_t i = 0; i < count; i++) {
        void **block = filled(size);
        *block = list;
        list = block;
        filled(200);
    }
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

/** Of @count blocks, the first is written so far beyond its end that half are overwritten. */
static void overflow(size_t size, size_t count)
{
    void *volatile first = filled(size);
    for (size_t i = 1; i < count; i++)
        filled(size);
    kept = memset(first, 'x', size * count / 2);
}

/** Make the third page that starts in @memory look like the start of a mapped block. */
static void plant_decoy(void *memory)
{
    volatile size_t *header = (size_t *)(((uintptr_t)memory & -(uintptr_t)PAGE) + 3L * PAGE);
    header[0] = 0;
    header[1] = PAGE | 2;
}

static void churn(size_t size)
{
    void *blocks[CHURNED_BLOCKS] = {0};
    for (size_t round = 0;; round++) {
        void **slot = &blocks[next_random() % CHURNED_BLOCKS];
        free(*slot);
        *slot = filled(1 + next_random() % size);
        if (round == 10 * (size_t)CHURNED_BLOCKS)
            sem_post(&obeyed);
    }
}

static NOINLINE void descend(size_t size)
{
    volatile char frame[PAGE];
    frame[0] = frame[PAGE - 1] = 0;
    if (size > PAGE)
        descend(size - PAGE);
    kept = (void *)(uintptr_t)frame[0];
}

static void map_file(const char *path, size_t size)
{
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    REQUIRE(fd >= 0 && ftruncate(fd, (off_t)size) == 0);
    memset(mapped(size, MAP_SHARED, fd), 'x', size);
}

#ifdef __GLIBC__
/** mallinfo2() where there is one, and then the arenas by malloc_stats() and malloc_info(). */
static void print_figures(void)
{
    static struct figures {
        size_t system, chunks, fast_chunks, mapped_count, mapped, unused, fast, in_use, free, top;
    } (*newer)(void);
    struct figures figures;
#ifndef STATIC
    static int has_looked;
    if (!has_looked++)
        newer = (struct figures(*)(void))dlsym(RTLD_DEFAULT, "mallinfo2");
#endif
    if (newer) {
        figures = newer();
    } else {
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
        struct mallinfo old = mallinfo();
        figures = (struct figures){.system = old.arena,
                                   .mapped_count = old.hblks,
                                   .mapped = old.hblkhd,
                                   .in_use = old.uordblks,
                                   .free = old.fordblks};
    }
    printf("{\"system_bytes\": %zu, \"in_use_bytes\": %zu, \"free_bytes\": %zu, "
           "\"mapped_bytes\": %zu, \"mapped_count\": %zu}\n",
           figures.system, figures.in_use, figures.free, figures.mapped, figures.mapped_count);
    malloc_info(0, stdout);
    fflush(stdout);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    malloc_stats();
}
#endif

static void obey_once(const struct order *order)
{
    const char *verb = order->verb;
    size_t size = order->size;
    if (!strcmp(verb, "keep"))
        filled(size);
    else if (!strcmp(verb, "untouched"))
        kept = malloc(size);
    else if (!strcmp(verb, "aligned"))
        kept = memset(memalign(PAGE, size), 'x', size);
    else if (!strcmp(verb, "anonymous"))
        memset(mapped(size, MAP_PRIVATE | MAP_ANONYMOUS, -1), 'x', size);
    else if (!strcmp(verb, "decoy"))
        plant_decoy(mapped(size, MAP_PRIVATE | MAP_ANONYMOUS, -1));
    else if (!strcmp(verb, "shared"))
        memset(mapped(size, MAP_SHARED | MAP_ANONYMOUS, -1), 'x', size);
    else if (!strcmp(verb, "file"))
        map_file("hoard", size);
    else if (!strcmp(verb, "stack"))
        descend(size);
    else if (!strcmp(verb, "sbrk"))
        memset(sbrk((intptr_t)size), 'x', size);
    else if (!strcmp(verb, "wall")) /* at which sbrk() fails */
        REQUIRE(mmap((void *)(((uintptr_t)sbrk(0) + size) & -(uintptr_t)PAGE), PAGE, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    else if (!strcmp(verb, "churn"))
        churn(size);
#ifdef __GLIBC__
    else if (!strcmp(verb, "trim"))
        malloc_trim(0);
    else if (!strcmp(verb, "figures"))
        print_figures();
#endif
    else
        abort();
}

static void obey(const struct order *order)
{
    if (!strcmp(order->verb, "mix") || !strcmp(order->verb, "shuffle")) {
        mix(order->size, order->count, *order->verb == 's');
    } else if (!strcmp(order->verb, "fragment")) {
        fragment(order->size, order->count);
    } else if (!strcmp(order->verb, "overflow")) {
        overflow(order->size, order->count);
    } else {
        for (size_t i = 0; i < order->count; i++)
            obey_once(order);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    name_thread(worker->name);
    for (;;) {
        while (sem_wait(&worker->ordered))
            continue;
        obey(&worker->order);
        sem_post(&obeyed);
    }
    return NULL;
}

static void delegate(const struct order *order)
{
    struct worker *worker = workers;
    while (*worker->name && strcmp(worker->name, order->name) != 0)
        worker++;
    if (!*worker->name) {
        memcpy(worker->name, order->name, sizeof(worker->name));
        sem_init(&worker->ordered, 0, 0);
        start_thread(work, worker);
    }
    worker->order = *order;
    sem_post(&worker->ordered);
    while (sem_wait(&obeyed))
        continue;
}

/** Each line is VERB [SIZE [COUNT [THREAD]]]. After `fork`, the child takes the commands. */
int main(int argc, char **argv)
{
    static char input[BUFSIZ], output[BUFSIZ];
    (void)argc;
    setvbuf(stdin, input, _IOFBF, sizeof(input));
    setvbuf(stdout, output, _IOFBF, sizeof(output));
    sem_init(&obeyed, 0, 0);
    /* Huge pages would make more resident than was touched. */
    if (!getenv("GLIBC_TUNABLES"))
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    say_ready();
    for (char line[128]; fgets(line, sizeof(line), stdin); say("done")) {
        struct order order = {.count = 1};
        /* NOLINTNEXTLINE(cert-err34-c) */
        sscanf(line, "%15s %zu %zu %15s", order.verb, &order.size, &order.count, order.name);
        if (!strcmp(order.verb, "exec")) {
            execv(argv[0], argv);
        } else if (!strcmp(order.verb, "fork")) {
            if (fork())
                for (;;)
                    pause();
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        } else if (*order.name) {
            delegate(&order);
        } else {
            obey(&order);
        }
    }
    return 0;
}
