/* A bounded reader of little-endian data. Reading past the end gives zeros and sets a flag. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *at, *end;
    bool overrun;
};

static inline struct bytes bytes_from(const void *start, size_t size, uint64_t offset)
{
    const uint8_t *first = start;
    return (struct bytes){first + (offset < size ? offset : size), first + size, offset > size};
}

static inline bool bytes_skip(struct bytes *bytes, uint64_t size)
{
    bool fits = size <= (uint64_t)(bytes->end - bytes->at);
    bytes->at = fits ? bytes->at + size : bytes->end;
    bytes->overrun |= !fits;
    return fits;
}

/** A number of @size bytes, which is from 1 to 8. */
static inline uint64_t bytes_unsigned(struct bytes *bytes, size_t size)
{
    const uint8_t *start = bytes->at;
    uint64_t value = 0;
    if (bytes_skip(bytes, size))
        memcpy(&value, start, size);
    return value;
}

static inline int64_t bytes_signed(struct bytes *bytes, size_t size)
{
    unsigned unused = 64 - 8 * size;
    return (int64_t)(bytes_unsigned(bytes, size) << unused) >> unused;
}

/** An unsigned LEB128 number. */
static inline uint64_t bytes_varint(struct bytes *bytes)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = bytes_unsigned(bytes, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}
