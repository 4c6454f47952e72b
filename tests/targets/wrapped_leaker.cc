/*
 * Like leaker.c, but in one thread, with one range of sizes, at one depth of the stack, and all
 * through one xmalloc() or, if argv[2] is "new", through operator new. It leaks argv[1] MiB.
 */
#include <cstring>
#include <malloc.h>

#include "target.h"

static constexpr int CHURN_FACTOR = 100;

static bool uses_new;
static unsigned seed = 1;
static void *volatile escape;

static NOINLINE void *xmalloc(size_t size)
{
    void *block = malloc(size);
    REQUIRE(block);
    return block;
}

static inline __attribute__((always_inline)) size_t allocate(bool keeps)
{
    size_t base = 64UL << rand_r(&seed) % 7, size = base + rand_r(&seed) % base;
    void *block = escape = uses_new ? operator new(size) : xmalloc(size);
    size = malloc_usable_size(block);
    if (!keeps && uses_new)
        operator delete(block);
    else if (!keeps)
        free(block);
    return size;
}

#define WORKER(name, keeps)                                                                        \
    extern "C" NOINLINE size_t name()                                                              \
    {                                                                                              \
        return allocate(keeps);                                                                    \
    }

WORKER(leak_most, true)
WORKER(leak_some, true)
WORKER(leak_little, true)
WORKER(churn_request, false)
WORKER(churn_buffer, false)

int main(int argc, char **argv)
{
    double leak_bytes = strtod(argv[1], nullptr) * 1024 * 1024;
    uses_new = argc > 2 && strcmp(argv[2], "new") == 0;
    struct {
        const char *name;
        size_t (*work)();
        double share;
        size_t bytes;
    } workers[] = {
        {"leak_most", leak_most, 0.7, 0},
        {"leak_some", leak_some, 0.2, 0},
        {"leak_little", leak_little, 0.1, 0},
        {"churn_request", churn_request, CHURN_FACTOR * 0.5, 0},
        {"churn_buffer", churn_buffer, CHURN_FACTOR * 0.5, 0},
    };
    say_ready();
    await_line();
    const int rounds = 20000;
    for (int round = 1; round <= rounds; round++) {
        for (auto &worker : workers) {
            while ((double)worker.bytes < leak_bytes * worker.share * round / rounds)
                worker.bytes += worker.work();
        }
    }
    for (auto &worker : workers)
        printf("%s\"%s\": %zu", &worker == workers ? "{" : ", ", worker.name, worker.bytes);
    say("}");
    for (;;)
        await_line();
}
