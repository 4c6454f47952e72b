#include "probe/tables.h"

#include <sys/mman.h>

#include "probe/bpf.h"
#include "util/descriptors.h"

#define MAX_THREADS 8192

/* Each record of a ring follows a header that begins with its size and these flags. */
#define RECORD_HEADER_BYTES 8
#define RECORD_IS_BUSY (UINT32_C(1) << 31)

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static bool new_map(int *fd_ret, unsigned type, size_t key_bytes, size_t value_bytes,
                    size_t capacity)
{
    unsigned flags = type == BPF_MAP_TYPE_ARRAY ? MAP_FLAG_MAPPABLE : 0;
    *fd_ret = descriptors_adopt(bpf_new_map(type, key_bytes, value_bytes, capacity, flags));
    return *fd_ret >= 0;
}

static void *map_shared(int fd, size_t offset, size_t size, int protection)
{
    void *address = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
    return address == MAP_FAILED ? NULL : address;
}

static bool open_all(struct probe_tables *tables)
{
    size_t page = page_bytes(), key = sizeof(uint64_t);
    size_t threads = MIN(MAX_THREADS, tables->block_capacity);
    return new_map(&tables->ring_fd, MAP_TYPE_RING, 0, 0, tables->ring_bytes) &&
           new_map(&tables->control_fd, BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
                   sizeof(struct probe_control), 1) &&
           new_map(&tables->calls_fd, BPF_MAP_TYPE_LRU_HASH, key, sizeof(struct pending_call),
                   threads) &&
           new_map(&tables->stacks_fd, BPF_MAP_TYPE_LRU_HASH, key, sizeof(struct stack_bounds),
                   threads) &&
           new_map(&tables->blocks_fd, BPF_MAP_TYPE_HASH, key, sizeof(struct followed_block),
                   tables->block_capacity) &&
           (tables->control = map_shared(tables->control_fd, 0, sizeof(struct probe_control),
                                         PROT_READ | PROT_WRITE)) &&
           (tables->ring_tail = map_shared(tables->ring_fd, 0, page, PROT_READ | PROT_WRITE)) &&
           (tables->ring_head =
                map_shared(tables->ring_fd, page, page + 2 * tables->ring_bytes, PROT_READ));
}

struct error *tables_open(struct probe_tables *tables, size_t ring_bytes, size_t block_capacity)
{
    *tables = PROBE_TABLES_NONE;
    tables->ring_bytes = MAX(ring_bytes, page_bytes());
    tables->block_capacity = block_capacity;
    if (!open_all(tables)) {
        struct error *error = error_errno("cannot create the probes' tables");
        if (error->errnum == EMFILE)
            return error_hint(error, "raise the limit on open files (ulimit -n)");
        return error->errnum == EPERM
                   ? error_hint(error, "raise the limit on locked memory (ulimit -l)")
                   : error;
    }
    tables->ring = (const unsigned char *)tables->ring_head + page_bytes();
    return NULL;
}

void tables_close(struct probe_tables *tables)
{
    if (tables->control)
        munmap(tables->control, sizeof(*tables->control));
    if (tables->ring_tail)
        munmap((void *)tables->ring_tail, page_bytes());
    if (tables->ring_head)
        munmap((void *)tables->ring_head, page_bytes() + 2 * tables->ring_bytes);
    descriptors_close(&tables->control_fd);
    descriptors_close(&tables->calls_fd);
    descriptors_close(&tables->blocks_fd);
    descriptors_close(&tables->stacks_fd);
    descriptors_close(&tables->ring_fd);
    *tables = PROBE_TABLES_NONE;
}

const struct sample_record *tables_peek_record(const struct probe_tables *tables, size_t *size_ret)
{
    uint64_t tail = *tables->ring_tail;
    if (tail == *tables->ring_head)
        return NULL;
    const unsigned char *header = tables->ring + tail % tables->ring_bytes;
    *size_ret = *(const _Atomic uint32_t *)header;
    return *size_ret & RECORD_IS_BUSY ? NULL : (const void *)(header + RECORD_HEADER_BYTES);
}

void tables_drop_record(struct probe_tables *tables, size_t size)
{
    *tables->ring_tail += RECORD_HEADER_BYTES + size;
}

bool tables_list_blocks(const struct probe_tables *tables, struct block_listing *listing_ret)
{
    /* While it is read, blocks may leave the part that is done and others join the rest. */
    size_t capacity = 2 * tables->block_capacity;
    *listing_ret =
        (struct block_listing){mem_resize(NULL, capacity, sizeof(uint64_t)),
                               mem_resize(NULL, capacity, sizeof(struct followed_block)), 0};
    ssize_t count =
        bpf_read_all(tables->blocks_fd, listing_ret->keys, listing_ret->blocks, capacity);
    listing_ret->count = (size_t)MAX(count, 0);
    return count >= 0;
}

void block_listing_free(struct block_listing *listing)
{
    free(listing->keys);
    free(listing->blocks);
}

uint64_t tables_count_hits(const struct probe_tables *tables, size_t point)
{
    uint64_t hits = 0;
    for (size_t shard = 0; shard < COUNTER_SHARDS; shard++)
        hits += tables->control->hits[shard][point];
    return hits;
}
