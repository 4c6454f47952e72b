/* Holds the lease of libattach-prof.so in a process, and collects the samples that it takes. */
#include <fcntl.h>

#include "alloc/site_source.h"
#include "elf/relocations.h"
#include "preload/ring.h"
#include "proc/proc_text.h"
#include "util/clock.h"
#include "util/descriptors.h"

/** A record that stays unfinished this long belongs to a writer that will not come back. */
#define WRITER_PATIENCE_NS (50 * NS_PER_MS)
#define MAX_RECORDS_BEHIND_WRITER 16

#define MAX_ANCHOR_DISTANCE (16 * MIB)

/** A real ring holds no more. */
#define MAX_BYTES_PER_VISIT (2 * SITE_RING_BYTES)

struct site_reader {
    struct process *process;
    /*
     * Unlike a pid, this stays bound to the memory that it was opened on. A write that comes after
     * an exec fails, and cannot land in the new program.
     */
    int memory_fd;
    uint64_t anchor, ring; /* their addresses; the ring's is 0 until the lease is taken */
    struct site_lease lease;
    uint64_t next_sequence, lost;
    int64_t waiting_since_ns; /* for the record at next_sequence, or 0 */
    int64_t renewed_ns, lapsed_ns;
};

#define RING_FIELD(reader, field) ((reader)->ring + offsetof(struct site_ring, field))

static bool read_memory(const struct site_reader *reader, uint64_t address, void *buffer,
                        size_t size)
{
    return pread(reader->memory_fd, buffer, size, (off_t)address) == (ssize_t)size;
}

static struct error *open_module(struct process *process, const struct loaded_module *module,
                                 void **reader_ret)
{
    struct image_symbol symbol;
    struct site_anchor anchor = {0};
    if (!image_find_symbol(module->module->image, SITE_ANCHOR_SYMBOL, &symbol))
        return NULL;
    image_read(module->module->image, symbol.address, &anchor, sizeof(anchor));
    if (anchor.version != SITE_RING_VERSION)
        return error_new(ERROR_FAILURE, "%s is from another release of attach-prof",
                         module->module->path);

    int memory_fd = descriptors_adopt(process_open_entry(process, "mem", O_RDWR));
    if (memory_fd < 0)
        return error_errno("cannot open /proc/%d/mem", process->pid);
    struct site_reader *reader = *reader_ret = MEM_NEW(struct site_reader);
    *reader = (struct site_reader){
        .process = process, .memory_fd = memory_fd, .anchor = module->bias + symbol.address};
    return NULL;
}

static struct error *open_reader(const struct alloc_target *target,
                                 const struct site_options *options, void **reader_ret)
{
    (void)options;
    size_t count;
    const struct loaded_module *modules = address_space_modules(target->space, &count);
    for (size_t i = 0; i < count && !*reader_ret; i++) {
        struct image *image = modules[i].module->image;
        if (image && image_segment_of_type(image, PT_TLS))
            TRY(open_module(target->process, &modules[i], reader_ret));
    }
    return NULL;
}

/** The address of the ring, if the library is there at this moment, or 0. */
static uint64_t find_ring(const struct site_reader *reader)
{
    struct site_anchor anchor;
    if (!read_memory(reader, reader->anchor, &anchor, sizeof(anchor)) ||
        anchor.version != SITE_RING_VERSION || (uintptr_t)anchor.self != reader->anchor)
        return 0;
    /* The loader may be halfway through the anchor, with the ring's ELF address still in it. */
    uint64_t ring = (uintptr_t)anchor.ring;
    return ring > reader->anchor && ring - reader->anchor < MAX_ANCHOR_DISTANCE ? ring : 0;
}

static bool write_lease(const struct site_reader *reader)
{
    struct site_lease lease = reader->lease;
    off_t address = (off_t)RING_FIELD(reader, lease);
    return pwrite(reader->memory_fd, &lease, sizeof(lease), address) == sizeof(lease);
}

static void close_reader(void *state)
{
    struct site_reader *reader = state;
    reader->lease = (struct site_lease){0};
    if (reader->ring && find_ring(reader) == reader->ring)
        write_lease(reader);
    descriptors_close(&reader->memory_fd);
    free(reader);
}

static bool has_seccomp_filter(const struct process *process)
{
    char status[PROC_STATUS_SIZE];
    return process_read_thread_file(process, process->live_tid, "status", status, sizeof(status)) <=
               0 ||
           proc_status_last_number(status, "Seccomp", 0) != 0;
}

static bool renew(void *state, int64_t now_ns)
{
    struct site_reader *reader = state;
    uint64_t ring = find_ring(reader);
    if (!ring || (reader->ring && ring != reader->ring))
        return false;
    if (!reader->ring) {
        reader->ring = ring;
        read_memory(reader, RING_FIELD(reader, heads.sequence), &reader->next_sequence,
                    sizeof(reader->next_sequence));
    }
    /* A daemon may enter its sandbox at any time. */
    if (!reader->lease.heartbeat || reader->lease.may_call_kernel)
        reader->lease.may_call_kernel = !has_seccomp_filter(reader->process);
    reader->lease.heartbeat = (uint64_t)clock_now_ns();
    if (!write_lease(reader))
        return false;
    if (reader->renewed_ns && now_ns - reader->renewed_ns > SITE_LEASE_NS)
        reader->lapsed_ns += now_ns - reader->renewed_ns - SITE_LEASE_NS;
    reader->renewed_ns = now_ns;
    return true;
}

static bool read_heads(const struct site_reader *reader, struct site_heads *heads_ret)
{
    return read_memory(reader, RING_FIELD(reader, heads), heads_ret, sizeof(*heads_ret));
}

/** Copy the record with next_sequence. False if it is unfinished, overwritten or damaged. */
static bool read_sample(const struct site_reader *reader, struct site_sample *sample_ret)
{
    struct site_record *record = &(struct site_record){0};
    uint64_t position, slot = reader->next_sequence % SITE_RING_SLOTS;
    if (!read_memory(reader, RING_FIELD(reader, positions) + slot * sizeof(position), &position,
                     sizeof(position)))
        return false;
    uint64_t address = RING_FIELD(reader, data) + position % SITE_RING_BYTES;
    if (!read_memory(reader, address, record, sizeof(*record)) ||
        record->sequence != reader->next_sequence || record->stack_bytes > SITE_MAX_STACK_BYTES ||
        !record->weight_bytes || record->weight_bytes > INT64_MAX)
        return false;

    AUTO_FREE unsigned char *stack = mem_resize(NULL, record->stack_bytes + 1, 1);
    struct site_heads heads;
    if (!read_memory(reader, address + sizeof(*record), stack, record->stack_bytes) ||
        !read_heads(reader, &heads) ||
        heads.position - position > SITE_RING_BYTES - SITE_MAX_RECORD_BYTES)
        return false;
    *sample_ret = (struct site_sample){record->weight_bytes,  0,
                                       record->tid,           record->return_address,
                                       record->stack_pointer, record->frame_pointer,
                                       TAKE(stack),           record->stack_bytes};
    return true;
}

/** Whether to come back for a record that could not be read, which has @later ones behind it. */
static bool should_wait(struct site_reader *reader, uint64_t later, int64_t now_ns)
{
    if (!reader->waiting_since_ns)
        reader->waiting_since_ns = now_ns;
    return later < MAX_RECORDS_BEHIND_WRITER &&
           now_ns - reader->waiting_since_ns < WRITER_PATIENCE_NS;
}

static void collect(void *state, int64_t now_ns, site_sample_list *samples)
{
    struct site_reader *reader = state;
    struct site_heads heads;
    if (!reader->ring || !read_heads(reader, &heads) || heads.sequence < reader->next_sequence)
        return;
    if (heads.sequence - reader->next_sequence > SITE_RING_SLOTS) {
        reader->lost += heads.sequence - SITE_RING_SLOTS - reader->next_sequence;
        reader->next_sequence = heads.sequence - SITE_RING_SLOTS;
    }
    for (uint64_t bytes = 0; reader->next_sequence < heads.sequence && bytes < MAX_BYTES_PER_VISIT;
         reader->next_sequence++) {
        struct site_sample sample;
        if (read_sample(reader, &sample)) {
            VEC_PUSH(samples, sample);
            bytes += sample.stack_bytes;
            reader->waiting_since_ns = 0;
        } else if (should_wait(reader, heads.sequence - reader->next_sequence, now_ns)) {
            return;
        } else {
            reader->lost++;
        }
    }
}

static bool list_live(void *state, int64_t now_ns, bool is_last, block_id_list *ids)
{
    (void)state, (void)now_ns, (void)is_last, (void)ids;
    return false;
}

static void get_status(void *state, struct site_status *status_ret)
{
    const struct site_reader *reader = state;
    status_ret->lost_samples = (int64_t)MIN(reader->lost, INT64_MAX);
    status_ret->lapsed_ns = reader->lapsed_ns;
}

const struct site_source site_source_preload = {
    "preload", open_reader, collect, list_live, renew, get_status, close_reader,
};
