#include "recorder/allocation_sites.h"

#include "alloc/site_reader.h"
#include "elf/relocations.h"
#include "util/clock.h"

/** A new thread's first samples can arrive before the sampler has reported the thread. */
#define THREAD_PATIENCE_NS (100 * NS_PER_MS)
#define MAX_WAITING_BYTES (32 * MIB)

#define UNSEEN_THREADS_NAME "(short-lived threads)"

struct allocation_sites {
    const struct allocation_context *context;
    uint64_t version; /* one more than that of the modules when they were searched */
    struct site_reader *reader;
    site_sample_list waiting;
    struct sample_thread unseen; /* stands for all that came and went between two ticks */
    bool has_samples;
    int64_t renewed_ns, lapsed_ns;
};

struct allocation_sites *allocation_sites_new(const struct allocation_context *context)
{
    struct allocation_sites *sites = MEM_NEW(struct allocation_sites);
    sites->context = context;
    sites->unseen = stream_new_thread(context->stream, context->sampled);
    sites->unseen.figures.name = UNSEEN_THREADS_NAME;
    sites->unseen.figures.state = THREAD_EXITED;
    return sites;
}

void allocation_sites_free(struct allocation_sites *sites)
{
    site_reader_free(sites->reader);
    VEC_FOREACH (sample, &sites->waiting)
        free(sample->stack);
    VEC_FREE(&sites->waiting);
    free(sites);
}

static void find_library(struct allocation_sites *sites)
{
    const struct allocation_context *context = sites->context;
    struct process *process = address_space_process(context->space);
    size_t count;
    const struct loaded_module *modules = address_space_modules(context->space, &count);
    for (size_t i = 0; i < count && !sites->reader; i++) {
        struct image *image = modules[i].module->image;
        if (!image || !image_segment_of_type(image, PT_TLS))
            continue;
        AUTO_ERROR struct error *error = site_reader_open(process, &modules[i], &sites->reader);
        /* A process that has just ended is no cause for a warning. */
        if (error && error->errnum != ESRCH && error->errnum != ENOENT)
            stream_note(context->stream, &(struct finding){FINDING_SITES_UNREADABLE, process->pid,
                                                           .detail = error->message});
    }
}

static void enter_sample(struct allocation_sites *sites, const struct sample_thread *thread,
                         const struct site_sample *sample)
{
    const struct allocation_context *context = sites->context;
    const struct site_record *record = &sample->record;
    struct snapshot snapshot = {
        .syscall = {.number = SYSCALL_NONE},
        .ranges = {{record->stack_pointer, record->stack_bytes, sample->stack}},
        .range_count = 1,
    };
    /* An address inside the call: the one after it may belong to another line or function. */
    registers_set(&snapshot.registers, REGISTER_PC, record->return_address - 1);
    registers_set(&snapshot.registers, REGISTER_SP, record->stack_pointer);
    registers_set(&snapshot.registers, REGISTER_FP, record->frame_pointer);

    struct sample_stack *stack =
        stack_builder_add(context->builder, context->space, context->readers, &snapshot).stack;
    struct sample weighed = {
        sample->collected_ns,
        thread,
        THREAD_RUNNING,
        stack,
        .weights = {PROFILE_UNKNOWN, PROFILE_UNKNOWN, (int64_t)record->weight_bytes},
        .system_ns = PROFILE_UNKNOWN};
    if (record->weight_bytes)
        stream_send_sample(context->stream, &weighed);
    stack_pool_release(&context->stream->stacks, stack);
    profile_accumulate(&context->sampled->figures.alloc_site_samples, 1);
    sites->has_samples = true;
}

bool allocation_sites_has_samples(const struct allocation_sites *sites)
{
    return sites->has_samples;
}

/** Enter the samples whose threads are known, and those that were collected by @overdue_ns. */
static void enter_waiting(struct allocation_sites *sites, int64_t overdue_ns)
{
    size_t kept = 0, kept_bytes = 0;
    VEC_FOREACH (sample, &sites->waiting) {
        const struct sample_thread *thread =
            int_map_pointer(sites->context->threads_by_ns_tid, (uint64_t)sample->record.tid);
        if (!thread && sample->collected_ns > overdue_ns && kept_bytes < MAX_WAITING_BYTES) {
            kept_bytes += sizeof(*sample) + sample->record.stack_bytes;
            sites->waiting.items[kept++] = *sample;
            continue;
        }
        enter_sample(sites, thread ?: &sites->unseen, sample);
        free(sample->stack);
    }
    sites->waiting.count = kept;
}

void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns)
{
    uint64_t version = address_space_version(sites->context->space) + 1;
    if (!sites->reader && version != sites->version)
        find_library(sites);
    sites->version = version;
    if (!sites->reader)
        return;

    /* In this order, a process that waits to exit is let go only once its samples are safe. */
    site_reader_collect(sites->reader, now_ns, &sites->waiting);
    enter_waiting(sites, now_ns - THREAD_PATIENCE_NS);
    if (site_reader_renew(sites->reader)) {
        if (sites->renewed_ns && now_ns - sites->renewed_ns > SITE_LEASE_NS)
            sites->lapsed_ns += now_ns - sites->renewed_ns - SITE_LEASE_NS;
        sites->renewed_ns = now_ns;
        profile_accumulate(&sites->context->sampled->figures.alloc_site_samples, 0);
    }
}

void allocation_sites_finish(struct allocation_sites *sites, int64_t now_ns)
{
    if (!sites->reader)
        return;
    site_reader_collect(sites->reader, now_ns, &sites->waiting);
    enter_waiting(sites, INT64_MAX);

    struct stream *stream = sites->context->stream;
    pid_t pid = address_space_process(sites->context->space)->pid;
    int64_t lost = (int64_t)MIN(site_reader_lost(sites->reader), INT64_MAX);
    if (lost)
        stream_note(stream, &(struct finding){FINDING_SITES_LOST, pid, .values = {lost}});
    if (sites->lapsed_ns)
        stream_note(stream,
                    &(struct finding){FINDING_SITES_LAPSED, pid, .values = {sites->lapsed_ns}});
}
