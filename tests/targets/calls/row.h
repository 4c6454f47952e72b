/* How a row of the table of system calls is written. calls.c runs the rows. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "target.h"

#define SMALL 64
#ifdef EMULATED /* still more than a pipe and a socket hold, and slower than the full sizes */
#define MEDIUM (128L << 10)
#define LARGE (512L << 10)
#else
#define MEDIUM (256L << 10)
#define LARGE (4L << 20)
#endif

/** What a row's call works on. Each row has its own. */
struct kit {
    int fd, other_fd;
    void *data;
};

struct row {
    const char *name;
    void (*prepare)(struct kit *kit);
    /** Returns the call's result, or its errno negated. */
    long (*call)(struct kit *kit);
    long expected;
};

/** What every row reads into and writes from. Its contents never matter. */
static char buffer[LARGE];

/** The thread's own work before a call. */
static void compute(void);

/**
 * Add a row: after @prepare has filled in `kit`, the expression @call gives @expected every time.
 * It runs in a function called row_NAME, by which a profile shows that the row was sampled.
 */
#define ROW(name, prepare, call, expected)                                                         \
    static NOINLINE long row_##name(struct kit *kit)                                               \
    {                                                                                              \
        compute();                                                                                 \
        long result = (call);                                                                      \
        return result == -1 ? -errno : result;                                                     \
    }                                                                                              \
    static const struct row *const entry_##name __attribute__((used, section("rows"))) =           \
        &(const struct row)                                                                        \
    {                                                                                              \
#name, prepare, row_##name, expected                                                       \
    }

/** The linker gathers the rows between these. */
extern const struct row *const __start_rows[], *const __stop_rows[];

static void nothing(struct kit *kit)
{
}

/** For the functions that return an error's number where system calls set errno. */
static long as_system_call(int error)
{
    errno = error;
    return error ? -1 : 0;
}

static int opened(const char *path, int flags)
{
    int fd = open(path, flags);
    REQUIRE(fd >= 0);
    return fd;
}

static int large_file(void)
{
    FILE *file = tmpfile();
    REQUIRE(file && write(fileno(file), buffer, LARGE) == LARGE);
    return fileno(file);
}

static void one_file(struct kit *kit)
{
    kit->fd = large_file();
}

/** Repeat @step at the far end of a row. A process of its own is not sampled along with us. */
static void start_peer(void (*step)(int fd), int fd)
{
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        step(fd);
}

static void drain(int fd)
{
    REQUIRE(read(fd, buffer, 1 << 16) > 0);
}

/** Slower than any reader, which so has to wait with a part of what it asked for. */
static void trickle(int fd)
{
    REQUIRE(write(fd, buffer, SMALL) == SMALL);
    usleep(20);
}
