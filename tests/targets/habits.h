/* What a target's threads can be told to be like, because it changes how they can be sampled. */
#pragma once

#include <alloca.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "target.h"

/** More than a perf event copies, so only a stop gets the whole stack. */
#define DEEP_STACK_BYTES (96 << 10)

static inline bool has_word(char **words, const char *word)
{
    while (*words && strcmp(*words, word) != 0)
        words++;
    return *words;
}

/** Call @function from a frame of variable size, which is large if @is_deep. */
static NOINLINE __attribute__((unused)) void under_alloca(bool is_deep, void (*function)(void *),
                                                          void *argument)
{
    size_t size = is_deep ? DEEP_STACK_BYTES : 64;
    char *space = memset(alloca(size), 0, size);
    function(argument);
    __asm__ volatile("" : : "r"(space) : "memory");
}

/** How many rounds of burn() take a microsecond, by the fastest of a few tries. */
static inline uint64_t rounds_per_us(void)
{
    int64_t best_ns = INT64_MAX;
    for (int i = 0; i < 5; i++) {
        int64_t start_ns = now_ns();
        burn(200000);
        int64_t took_ns = now_ns() - start_ns;
        best_ns = took_ns < best_ns ? took_ns : best_ns;
    }
    return 200000000 / best_ns + 1;
}
