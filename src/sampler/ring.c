#include "sampler/ring.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool ring_map(struct ring *ring, int fd, size_t size)
{
    /* Writable, so that the kernel drops a new record instead of overwriting an unread one. */
    size_t page = sysconf(_SC_PAGESIZE);
    unsigned char *start = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return false;
    *ring = (struct ring){.control = (void *)start, .data = start + page, .size = size};
    return true;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->data - (const unsigned char *)ring->control + ring->size);
    *ring = (struct ring){0};
}

void ring_begin(struct ring *ring)
{
    if (ring->control)
        ring->end = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

const void *ring_next(struct ring *ring, unsigned char scratch[static RING_MAX_RECORD_BYTES],
                      size_t *size_ret)
{
    if (!ring->control)
        return NULL;
    /* Records are aligned to 8 bytes, so a header never wraps around. */
    size_t offset = ring->next % ring->size, to_edge = ring->size - offset;
    struct perf_event_header header = {0};
    if (ring->next != ring->end)
        memcpy(&header, ring->data + offset, sizeof(header));
    bool is_whole = header.size && header.size % 8 == 0 && header.size <= ring->end - ring->next;
    if (!is_whole)
        ring->next = ring->end;
    if (ring->control->data_tail != ring->next)
        __atomic_store_n(&ring->control->data_tail, ring->next, __ATOMIC_RELEASE);
    if (!is_whole)
        return NULL;

    ring->next += *size_ret = header.size;
    if (header.size <= to_edge)
        return ring->data + offset;
    memcpy(scratch, ring->data + offset, to_edge);
    memcpy(scratch + to_edge, ring->data, header.size - to_edge);
    return scratch;
}
