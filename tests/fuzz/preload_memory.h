/* Drives the readers of the preload library's memory, for the fuzzer and the unit tests. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

#include "alloc/preload_lease.h"
#include "alloc/preload_ring.h"
#include "util/clock.h"

/** A file that stands in for the memory of a process, and a reader of it. */
struct fake_library {
    struct site_memory *memory;
    struct preload_library library;
    struct preload_ring ring;
    struct preload_blocks blocks;
    int64_t now_ns;

    /* What the last visit gave. The stacks are freed. */
    site_sample_list samples;
    block_id_list ids;
};

static inline struct fake_library fake_library_open(void)
{
    int fd = memfd_create("library", 0);
    if (fd < 0 || ftruncate(fd, sizeof(struct site_memory)))
        abort();
    struct fake_library fake = {
        .memory = mmap(NULL, sizeof(struct site_memory), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        .library = {fd, .ring = offsetof(struct site_memory, ring)},
    };
    if (fake.memory == MAP_FAILED || !preload_blocks_start(&fake.blocks, &fake.library))
        abort();
    return fake;
}

static inline void fake_library_close(struct fake_library *fake)
{
    munmap(fake->memory, sizeof(*fake->memory));
    close(fake->library.memory_fd);
    preload_blocks_free(&fake->blocks);
    VEC_FREE(&fake->samples);
    VEC_FREE(&fake->ids);
}

/** Append a record as the library would. @stack_bytes must leave room for the trailer. */
static inline void fake_library_publish(struct fake_library *fake, uint64_t weight_bytes,
                                        uint32_t stack_bytes, struct site_trailer trailer)
{
    struct site_ring *ring = &fake->memory->ring;
    struct site_record record = {ring->heads.sequence++, weight_bytes, .stack_bytes = stack_bytes};
    unsigned char *place = ring->data + ring->heads.position % SITE_RING_BYTES;
    memcpy(place, &record, sizeof(record));
    memcpy(place + sizeof(record) + stack_bytes, &trailer, sizeof(trailer));
    ring->positions[record.sequence % SITE_RING_SLOTS] = ring->heads.position;
    ring->heads.position += sizeof(record) + stack_bytes + sizeof(trailer);
}

/** Collect and list, and check what a site source promises whatever the memory holds. */
static inline void fake_library_visit(struct fake_library *fake)
{
    uint64_t last_id = fake->blocks.last_id;
    fake->samples.count = fake->ids.count = 0;
    fake->now_ns += NS_PER_S;
    preload_ring_collect(&fake->ring, &fake->library, fake->now_ns, &fake->blocks, &fake->samples);
    VEC_FOREACH (sample, &fake->samples) {
        if (!sample->weight_bytes || sample->weight_bytes > INT64_MAX ||
            sample->stack_bytes > SITE_MAX_STACK_BYTES ||
            (sample->block_id && sample->block_id != ++last_id))
            abort();
        free(TAKE(sample->stack));
    }
    if (!preload_blocks_list(&fake->blocks, &fake->library, fake->now_ns, true, &fake->ids) ||
        fake->blocks.unfollowed_bytes < 0)
        abort();
    VEC_FOREACH (id, &fake->ids) {
        if (!*id || *id > last_id)
            abort();
    }
}

struct fake_step {
    uint32_t action, index;
    uint64_t value;
};

static inline void fake_overwrite(void *part, size_t size, const struct fake_step *step)
{
    memcpy((char *)part + step->index % (size / 8) * 8, &step->value, sizeof(step->value));
}

/** @bytes are steps that add samples, damage the memory or visit it. Returns how many were read. */
static inline size_t exercise_preload_memory(const uint8_t *bytes, size_t size)
{
    AUTO(fake_library_close) struct fake_library fake = fake_library_open();
    struct site_memory *memory = fake.memory;
    size_t samples = 0;
    for (struct fake_step step; size >= sizeof(step); bytes += sizeof(step), size -= sizeof(step)) {
        memcpy(&step, bytes, sizeof(step));
        switch (step.action % 16) {
        case 0:
            fake_overwrite(&memory->control, sizeof(memory->control), &step);
            break;
        case 1:
            fake_overwrite(&memory->ring.heads, sizeof(memory->ring.heads), &step);
            break;
        case 2:
            fake_overwrite(memory->ring.positions, sizeof(memory->ring.positions), &step);
            break;
        case 3:
        case 4:
            fake_overwrite(memory->ring.data, sizeof(memory->ring.data), &step);
            break;
        case 5:
        case 6:
            fake_overwrite(memory->entries, sizeof(memory->entries), &step);
            break;
        case 7:
        case 8:
            preload_lease_is_taken(&fake.library);
            fake_library_visit(&fake);
            samples += fake.samples.count;
            break;
        default:
            fake_library_publish(&fake, step.value, step.action >> 24,
                                 (struct site_trailer){step.value, step.index});
        }
    }
    return samples;
}
