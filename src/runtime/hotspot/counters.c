#include "runtime/hotspot/counters.h"
#include "runtime/hotspot/threads.h"

#define READ_ATTEMPTS 4
#define MAX_TLAB_FIELDS_BYTES 128 /* from the first to the last of the fields that we read */
#define MAX_TLAB_BYTES (16 * GIB)

struct counter_reader {
    struct process *process;
    struct loaded_module module;
    struct remote remote;
    struct hotspot_vm vm;
    struct thread_directory threads;
};

struct tlab {
    uint64_t start, top, end;
};

#define READ_FIELD(reader, object, field, value_ret)                                               \
    process_read((reader)->process, (object) + (reader)->vm.fields[field], value_ret,              \
                 sizeof(*(value_ret)))

static struct error *open_module(const struct alloc_target *target,
                                 const struct loaded_module *module, void **reader_ret)
{
    struct image_symbol symbol;
    if (!image_find_symbol(module->module->image, HOTSPOT_TABLE_SYMBOL, &symbol))
        return NULL;
    struct counter_reader *reader = MEM_NEW(struct counter_reader);
    reader->process = target->process;
    reader->module = *module;
    reader->remote.process = target->process;
    reader->vm.remote = &reader->remote;
    reader->threads = hotspot_threads(&reader->vm);
    *reader_ret = reader;
    return NULL;
}

static size_t tlab_span(const uint64_t *fields)
{
    uint64_t last = MAX(fields[HOTSPOT_TLAB_TOP], fields[HOTSPOT_TLAB_END]);
    return MAX(fields[HOTSPOT_TLAB_START], last) + sizeof(uint64_t);
}

static struct error *prepare(void *opaque, bool thorough)
{
    struct counter_reader *reader = opaque;
    remote_begin(&reader->remote);
    /* While the library starts up the table is half filled, so trust it only once it has worked. */
    if (!reader->threads.was_walked)
        TRY(hotspot_layout_read(&reader->vm, &reader->module, HOTSPOT_FOR_COUNTERS));
    if (tlab_span(reader->vm.fields) > MAX_TLAB_FIELDS_BYTES)
        return error_new(ERROR_FAILURE, "this HotSpot has an unknown allocation buffer");
    return thread_directory_prepare(&reader->threads, thorough);
}

static bool read_tlab(const struct counter_reader *reader, uint64_t thread, struct tlab *tlab_ret)
{
    const uint64_t *fields = reader->vm.fields;
    unsigned char bytes[MAX_TLAB_FIELDS_BYTES];
    if (!process_read(reader->process, thread + fields[HOTSPOT_TLAB], bytes, tlab_span(fields)))
        return false;
    memcpy(&tlab_ret->start, bytes + fields[HOTSPOT_TLAB_START], sizeof(uint64_t));
    memcpy(&tlab_ret->top, bytes + fields[HOTSPOT_TLAB_TOP], sizeof(uint64_t));
    memcpy(&tlab_ret->end, bytes + fields[HOTSPOT_TLAB_END], sizeof(uint64_t));
    return tlab_ret->start <= tlab_ret->top && tlab_ret->top <= tlab_ret->end &&
           tlab_ret->end - tlab_ret->start <= MAX_TLAB_BYTES;
}

/*
 * Retiring a TLAB adds it to the total and then clears it. If the same TLAB is there before and
 * after the total is read, and the total stands still, it is not counted twice.
 */
static bool read_bytes(const struct counter_reader *reader, uint64_t thread, uint64_t *bytes_ret)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct tlab tlab, tlab_after;
        uint64_t retired, retired_after;
        if (READ_FIELD(reader, thread, HOTSPOT_ALLOCATED_BYTES, &retired) &&
            read_tlab(reader, thread, &tlab) &&
            READ_FIELD(reader, thread, HOTSPOT_ALLOCATED_BYTES, &retired_after) &&
            read_tlab(reader, thread, &tlab_after) && tlab_after.start == tlab.start &&
            (retired_after == retired || !tlab.start)) {
            *bytes_ret = retired + (tlab.top - tlab.start);
            return retired <= INT64_MAX;
        }
    }
    return false;
}

static bool read_thread(void *opaque, const struct libc_thread *thread,
                        struct alloc_counters *counters_ret)
{
    struct counter_reader *reader = opaque;
    uint64_t object = thread_directory_find(&reader->threads, thread->ns_tid), bytes;
    if (!object)
        return false;
    bool has_bytes = read_bytes(reader, object, &bytes);
    remote_begin(&reader->remote);
    if (hotspot_thread_id(&reader->vm, object) != thread->ns_tid) {
        thread_directory_forget(&reader->threads, thread->ns_tid);
        return false;
    }
    if (has_bytes)
        *counters_ret = alloc_counters_of(bytes);
    return has_bytes;
}

static void close_reader(void *opaque)
{
    struct counter_reader *reader = opaque;
    thread_directory_free(&reader->threads);
}

const struct alloc_source hotspot_counters = {
    .name = "hotspot",
    .open = open_module,
    .prepare = prepare,
    .read = read_thread,
    .close = close_reader,
};
