/* A small seeded generator (SplitMix64) for jitter and tests. Any seed will do as the state. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/** Uniform in [0, @bound). */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return ((__uint128_t)random_next(state) * bound) >> 64;
}

/** Uniform in [0, 1). */
static inline double random_unit(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}
