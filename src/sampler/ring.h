/* The buffer that a perf event writes its records to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RING_MAX_RECORD_BYTES 65536

/** A zeroed one is not mapped. */
struct ring {
    struct perf_event_mmap_page *control;
    const unsigned char *data;
    size_t size;
    uint64_t next, end; /* positions in the stream of all that was ever written */
};

/** Map @size bytes, a power of two, for the event @fd. False with errno set if that fails. */
bool ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/** Begin to read the records that are there now. */
void ring_begin(struct ring *ring);

/**
 * The next of those, and in @size_ret its size, or NULL at their end. It lasts until the next call.
 * One that wraps around is put together in @scratch.
 */
const void *ring_next(struct ring *ring, unsigned char scratch[static RING_MAX_RECORD_BYTES],
                      size_t *size_ret);
