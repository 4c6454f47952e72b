/* A backend that uses the whole malloc family. It asks jemalloc, or else keeps its own tally. */
#include <malloc.h>
#include <string.h>

#include "alloc_backend.h"
#include "target.h"

int mallctl(const char *name, void *value, size_t *size, void *new_value, size_t new_size)
    __attribute__((weak));

/* Linked statically, jemalloc shares its thread-local block with this. */
static __thread struct figures tally;
static __thread volatile char padding[1000] = {1};

static NOINLINE void *got(void *block)
{
    REQUIRE(block);
    tally.bytes += malloc_usable_size(block);
    tally.count++;
    return block;
}

static NOINLINE void *giving(void *block)
{
    tally.freed_bytes += malloc_usable_size(block);
    return block;
}

static void use_everything(size_t size)
{
    void *block = got(malloc(size));
    block = got(realloc(giving(block), 3 * size));
    block = got(reallocarray(giving(block), 2, size));
    volatile size_t too_much = SIZE_MAX / 2;
    REQUIRE(!realloc(block, too_much) && !malloc(too_much) && !calloc(too_much, 4));
    free(giving(block));

    REQUIRE(posix_memalign(&block, 3, size) != 0 && posix_memalign(&block, 256, size) == 0);
    free(giving(got(block)));
    free(giving(got(calloc(size, 2))));
    free(giving(got(aligned_alloc(64, 64 * size))));
    free(giving(got(memalign(128, size))));
    free(giving(got(valloc(size))));
    free(giving(got(strdup("from inside libc"))));
    free(NULL);
    /* This one stays, so that more is allocated than freed. */
    got(realloc(NULL, 16));
}

struct figures backend_work(uint64_t amount)
{
    padding[0] = 1;
    for (uint64_t i = 0; i < amount; i++)
        use_everything(i % 100 ? 1 + i % 1000 : 300000);
    struct figures figures = tally;
    size_t size = sizeof(uint64_t);
    if (mallctl && !getenv("IGNORE_JEMALLOC")) {
        REQUIRE(mallctl("thread.allocated", &figures.bytes, &size, NULL, 0) == 0);
        REQUIRE(mallctl("thread.deallocated", &figures.freed_bytes, &size, NULL, 0) == 0);
    }
    return figures;
}
