/* What the test targets share. Each says "ready" once it can be profiled. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

/** After a call: keeps it from becoming a jump, which would take the caller off the stack. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            perror(#condition);                                                                    \
            _exit(99);                                                                             \
        }                                                                                          \
    } while (0)

static inline int64_t read_clock_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return read_clock_ns(CLOCK_MONOTONIC);
}

/** Spend CPU time in the calling function, in proportion to @rounds. */
static inline __attribute__((always_inline)) void burn(uint64_t rounds)
{
    for (uint64_t value = 1; rounds; rounds--) {
        value *= 0x9e3779b97f4a7c15;
        __asm__ volatile("" : "+r"(value));
    }
}

static inline void name_thread(const char *name)
{
    prctl(PR_SET_NAME, name);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static inline void say_ready(void)
{
    /* Under Yama's scope 1 the tool, which is not our ancestor, needs our consent. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    say("ready");
}

/** Wait for a line from the test, and exit when there will be none. */
static inline void await_line(void)
{
    for (int c; (c = getchar()) != '\n';) {
        if (c == EOF)
            _exit(0);
    }
}
