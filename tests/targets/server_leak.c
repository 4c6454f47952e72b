/*
 * Preloaded into nginx, this leaks 70/20/10 from three functions, a little with each response. The
 * file that LEAK_TOTALS names has the bytes that each has leaked, as three 64-bit words.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "target.h"

static ssize_t (*next_writev)(int fd, const struct iovec *parts, int count);
static uint64_t *totals;
static unsigned seed = 1;
static void *volatile escape;

__attribute__((constructor)) static void start(void)
{
    next_writev = (__typeof__(next_writev))dlsym(RTLD_NEXT, "writev");
    /* The scripts that start a profiler have us preloaded too. */
    if (strcmp(program_invocation_short_name, "nginx") != 0)
        return;
    int fd = open(getenv("LEAK_TOTALS") ?: "", O_RDWR);
    totals = mmap(NULL, 3 * sizeof(*totals), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(totals != MAP_FAILED);
    close(fd);
}

/** glibc does not round these sizes up, so tools that count requests and blocks can agree. */
static inline __attribute__((always_inline)) void leak(int index)
{
    size_t size = 24 + 16 * (rand_r(&seed) % 12);
    escape = malloc(size);
    totals[index] += size;
}

static NOINLINE void leak_most(void)
{
    leak(0);
}

static NOINLINE void leak_some(void)
{
    leak(1);
}

static NOINLINE void leak_little(void)
{
    leak(2);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    int tenth = rand_r(&seed) % 10;
    if (totals)
        (tenth < 7 ? leak_most : tenth < 9 ? leak_some : leak_little)();
    return next_writev(fd, parts, count);
}
