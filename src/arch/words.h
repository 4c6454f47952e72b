/* Numbers in a copy of a target's memory, which need not be aligned. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t word_at(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline int32_t int32_at(const unsigned char *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}
