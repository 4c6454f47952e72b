/*
 * Blocks that come to every kind of end. A function whose name starts with "keeps" leaves blocks
 * live, and one that starts with "frees" leaves none. Each line of input names a scene, and is
 * answered with the bytes that each function has kept in it. An argument is played before exit.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <string.h>
#include <sys/wait.h>

#include "target.h"

/* A block of this size is certain to be sampled, with its exact size, while there are few. */
#define LARGE 100000
#define REPEATS 8

#define TRADERS 4
#define TRADES 100000
#define TRADED_BYTES 9000

static void *volatile escape;
static volatile size_t too_much = SIZE_MAX / 4;
static void *held[REPEATS];

static struct {
    const char *name;
    size_t bytes;
} kept[16];

static void note(const char *name, void *block)
{
    size_t i = 0;
    while (kept[i].name && kept[i].name != name)
        i++;
    kept[i].name = name;
    kept[i].bytes += malloc_usable_size(block);
}

#define KEEP(block) note(__func__, escape = (block))

static NOINLINE void keeps_plain(void)
{
    KEEP(malloc(LARGE));
    KEEP(calloc(1, LARGE));
    KEEP(aligned_alloc(4096, 32 * 4096));
}

static NOINLINE void frees_plain(void)
{
    free(escape = malloc(LARGE));
    free(escape = calloc(1, LARGE));
    free(escape = malloc(100 * LARGE));
    free(escape = aligned_alloc(4096, 32 * 4096));
    free(escape = memalign(256, LARGE));
    void *block;
    REQUIRE(posix_memalign(&block, 1024, LARGE) == 0);
    free(escape = block);
}

static NOINLINE void frees_with_size(void *function)
{
    escape = malloc(LARGE);
    if (function)
        ((void (*)(void *, size_t))function)(escape, LARGE);
    else
        free(escape);
}

static void *free_it(void *block)
{
    free(block);
    return NULL;
}

static NOINLINE void *frees_in_another_thread(void)
{
    return escape = malloc(LARGE);
}

static NOINLINE void *keeps_in_a_thread(void *unused)
{
    KEEP(malloc(LARGE));
    return unused;
}

static NOINLINE void *frees_by_realloc(void)
{
    return escape = malloc(LARGE);
}

static NOINLINE void keeps_by_realloc(void)
{
    KEEP(realloc(frees_by_realloc(), 4 * LARGE));
    KEEP(realloc(frees_by_realloc(), LARGE - 8));
    KEEP(realloc(frees_by_realloc(), 2 * LARGE));
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI) */
    free(realloc(frees_by_realloc(), 0));
}

static NOINLINE void keeps_after_failed_realloc(void)
{
    KEEP(malloc(LARGE));
    REQUIRE(!realloc(escape, too_much));
}

static NOINLINE void frees_after_failed_realloc(void)
{
    escape = malloc(LARGE);
    REQUIRE(!realloc(escape, too_much));
    free(escape);
}

static void play_fates(void)
{
    for (int i = 0; i < REPEATS; i++) {
        keeps_plain();
        frees_plain();
        frees_with_size(dlsym(RTLD_DEFAULT, "free_sized"));
        pthread_join(start_thread(free_it, frees_in_another_thread()), NULL);
        pthread_join(start_thread(keeps_in_a_thread, NULL), NULL);
        keeps_by_realloc();
        keeps_after_failed_realloc();
        frees_after_failed_realloc();
    }
}

/** Swaps blocks with the other traders, so that each address passes from thread to thread. */
static NOINLINE void *frees_in_trade(void *unused)
{
    for (int i = 0; i < TRADES; i++) {
        void *block =
            __atomic_exchange_n(&held[i % REPEATS], malloc(TRADED_BYTES), __ATOMIC_ACQ_REL);
        free(i % 2 ? realloc(block, 2 * TRADED_BYTES) : block);
    }
    return unused;
}

static void release(void)
{
    for (int i = 0; i < REPEATS; i++) {
        free(held[i]);
        held[i] = NULL;
    }
}

/** Its blocks have the addresses that the traders are freeing. */
static NOINLINE void keeps_among_traders(void)
{
    for (int i = 0; i < 100; i++) {
        KEEP(malloc(TRADED_BYTES));
        burn(100000);
    }
}

static void play_trade(void)
{
    pthread_t threads[TRADERS];
    for (int i = 0; i < TRADERS; i++)
        threads[i] = start_thread(frees_in_trade, NULL);
    keeps_among_traders();
    for (int i = 0; i < TRADERS; i++)
        pthread_join(threads[i], NULL);
    release();
}

static NOINLINE void keeps_until_released(void)
{
    for (int i = 0; i < REPEATS; i++)
        KEEP(held[i] = malloc(LARGE));
}

static NOINLINE void frees_at_once(void)
{
    for (int i = 0; i < REPEATS; i++)
        free(escape = malloc(LARGE));
}

/** As a library would that was opened with RTLD_DEEPBIND. */
static NOINLINE void frees_unseen(void (*libc_free)(void *))
{
    libc_free(escape = malloc(LARGE));
}

/** The address goes to a site that is known by then to free its blocks, and is rarely sampled. */
static void play_unseen(void)
{
    void (*libc_free)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "__libc_free");
    for (int left = 100; left; left--) {
        if (left == 1)
            frees_unseen(libc_free);
        free(escape = malloc(LARGE / 10));
    }
}

static void play(const char *scene)
{
    memset(kept, 0, sizeof(kept));
    if (strstr(scene, "fates"))
        play_fates();
    if (strstr(scene, "trade"))
        play_trade();
    if (strstr(scene, "hold"))
        keeps_until_released();
    if (strstr(scene, "churn"))
        frees_at_once();
    if (strstr(scene, "unseen"))
        play_unseen();
    if (strstr(scene, "release"))
        release();
    if (strstr(scene, "atexit"))
        atexit(release);
    if (strstr(scene, "library"))
        ((void (*)(void))dlsym(RTLD_DEFAULT, "frees_in_destructor"))();
    if (strstr(scene, "fork") && fork()) {
        wait(NULL);
        _exit(0);
    }
    printf("{");
    for (size_t i = 0; kept[i].name; i++)
        printf("%s\"%s\": %zu", i ? ", " : "", kept[i].name, kept[i].bytes);
    say("}");
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        play(argv[1]);
        return 0;
    }
    say_ready();
    for (char line[64]; fgets(line, sizeof(line), stdin);)
        play(line);
    return 0;
}
