#include "alloc/preload_ring.h"

#include "arch/registers.h"
#include "util/clock.h"

/** A record that stays unfinished this long belongs to a writer that will not come back. */
#define WRITER_PATIENCE_NS (50 * NS_PER_MS)
#define MAX_RECORDS_BEHIND_WRITER 16

/** A real ring holds no more. */
#define MAX_BYTES_PER_VISIT (2 * SITE_RING_BYTES)

static bool read_heads(const struct preload_library *library, struct site_heads *heads_ret)
{
    return preload_read(library, PRELOAD_ADDRESS(library, ring.heads), heads_ret,
                        sizeof(*heads_ret));
}

bool preload_ring_start(struct preload_ring *ring, const struct preload_library *library)
{
    return read_heads(library, &ring->read);
}

/** Copy the next record. False if it is unfinished, overwritten or damaged. */
static bool read_sample(struct preload_ring *ring, const struct preload_library *library,
                        struct site_sample *sample_ret, struct site_trailer *trailer_ret)
{
    struct site_record record;
    uint64_t position, slot = ring->read.sequence % SITE_RING_SLOTS;
    if (!preload_read(library, PRELOAD_ADDRESS(library, ring.positions) + slot * sizeof(position),
                      &position, sizeof(position)))
        return false;
    uint64_t address = PRELOAD_ADDRESS(library, ring.data) + position % SITE_RING_BYTES;
    if (!preload_read(library, address, &record, sizeof(record)) ||
        record.sequence != ring->read.sequence || record.stack_bytes > SITE_MAX_STACK_BYTES ||
        !record.weight_bytes || record.weight_bytes > INT64_MAX)
        return false;

    size_t trailer_bytes = library->has_only_ring ? 0 : sizeof(*trailer_ret);
    AUTO_FREE unsigned char *stack = mem_resize(NULL, record.stack_bytes + trailer_bytes + 1, 1);
    struct site_heads heads;
    if (!preload_read(library, address + sizeof(record), stack,
                      record.stack_bytes + trailer_bytes) ||
        !read_heads(library, &heads) ||
        heads.position - position > SITE_RING_BYTES - SITE_MAX_RECORD_BYTES)
        return false;
    memcpy(trailer_ret, stack + record.stack_bytes, trailer_bytes);
    *sample_ret = (struct site_sample){
        .weight_bytes = record.weight_bytes,
        .ns_tid = record.tid,
        .return_address = return_address_strip(record.return_address),
        .stack_pointer = record.stack_pointer,
        .frame_pointer = record.frame_pointer,
        .stack = TAKE(stack),
        .stack_bytes = record.stack_bytes,
    };
    ring->read.position = position;
    return true;
}

/** Whether to come back for a record that could not be read. */
static bool should_wait(struct preload_ring *ring, const struct site_heads *heads, int64_t now_ns)
{
    if (!ring->waiting_since_ns)
        ring->waiting_since_ns = now_ns;
    return heads->sequence - ring->read.sequence < MAX_RECORDS_BEHIND_WRITER &&
           now_ns - ring->waiting_since_ns < WRITER_PATIENCE_NS;
}

void preload_ring_collect(struct preload_ring *ring, const struct preload_library *library,
                          int64_t now_ns, struct preload_blocks *blocks, site_sample_list *samples)
{
    struct site_heads heads;
    if (!read_heads(library, &heads) || heads.sequence < ring->read.sequence)
        return;
    if (heads.sequence - ring->read.sequence > SITE_RING_SLOTS) {
        ring->lost += heads.sequence - SITE_RING_SLOTS - ring->read.sequence;
        ring->read.sequence = heads.sequence - SITE_RING_SLOTS;
    }
    for (uint64_t bytes = 0; ring->read.sequence < heads.sequence; ring->read.sequence++) {
        struct site_sample sample;
        struct site_trailer trailer = {0};
        if (bytes >= MAX_BYTES_PER_VISIT)
            return;
        if (read_sample(ring, library, &sample, &trailer)) {
            if (blocks)
                sample.block_id = preload_blocks_add(blocks, trailer, sample.weight_bytes);
            VEC_PUSH(samples, sample);
            bytes += sample.stack_bytes;
            ring->waiting_since_ns = 0;
        } else if (should_wait(ring, &heads, now_ns)) {
            return;
        } else {
            ring->lost++;
        }
    }
    ring->read = heads;
}
