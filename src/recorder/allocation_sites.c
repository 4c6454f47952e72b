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
    const struct int_map *threads;
    uint64_t version; /* one more than that of the modules when they were searched */
    struct site_reader *reader;
    site_sample_list waiting;
    uint32_t unseen_thread; /* stands for all that came and went between two looks */
    int64_t renewed_ns, lapsed_ns;
};

static struct profile_process *process_entry(const struct allocation_sites *sites)
{
    return &sites->context->profile->processes.items[sites->context->process_index];
}

struct allocation_sites *allocation_sites_new(const struct allocation_context *context,
                                              const struct int_map *threads)
{
    struct allocation_sites *sites = MEM_NEW(struct allocation_sites);
    sites->context = context;
    sites->threads = threads;
    sites->unseen_thread = PROFILE_NONE;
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
    size_t count;
    const struct loaded_module *modules = address_space_modules(context->space, &count);
    for (size_t i = 0; i < count && !sites->reader; i++) {
        struct image *image = modules[i].module->image;
        if (!image || !image_segment_of_type(image, PT_TLS))
            continue;
        AUTO_ERROR struct error *error =
            site_reader_open(context->process, &modules[i], &sites->reader);
        /* A process that has just ended is no cause for a warning. */
        if (error && error->errnum != ESRCH && error->errnum != ENOENT)
            profile_note(context->profile,
                         &(struct finding){FINDING_SITES_UNREADABLE, context->process->pid,
                                           .detail = error->message});
    }
}

static uint32_t unseen_thread(struct allocation_sites *sites)
{
    struct profile *profile = sites->context->profile;
    if (sites->unseen_thread == PROFILE_NONE) {
        sites->unseen_thread = profile_add_thread(profile, sites->context->process_index);
        struct profile_thread *thread = &profile->threads.items[sites->unseen_thread];
        thread->name = profile_intern(profile, UNSEEN_THREADS_NAME);
        thread->state = THREAD_EXITED;
    }
    return sites->unseen_thread;
}

static void enter_sample(struct allocation_sites *sites, uint32_t thread,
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

    uint32_t stack = stack_builder_add(context->builder, context->space, thread, &snapshot).stack;
    profile_accumulate(&context->profile->stacks.items[stack].weights[WEIGHT_ALLOC],
                       (int64_t)record->weight_bytes);
    profile_accumulate(&process_entry(sites)->alloc_site_samples, 1);
}

/** Enter the samples whose threads are known, and those that were collected by @overdue_ns. */
static void enter_waiting(struct allocation_sites *sites, int64_t overdue_ns)
{
    size_t kept = 0, kept_bytes = 0;
    VEC_FOREACH (sample, &sites->waiting) {
        uint64_t thread;
        bool is_known = int_map_get(sites->threads, (uint64_t)sample->record.tid, &thread);
        if (!is_known && sample->collected_ns > overdue_ns && kept_bytes < MAX_WAITING_BYTES) {
            kept_bytes += sizeof(*sample) + sample->record.stack_bytes;
            sites->waiting.items[kept++] = *sample;
            continue;
        }
        enter_sample(sites, is_known ? (uint32_t)thread : unseen_thread(sites), sample);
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
        profile_accumulate(&process_entry(sites)->alloc_site_samples, 0);
    }
}

void allocation_sites_finish(struct allocation_sites *sites, int64_t now_ns)
{
    if (!sites->reader)
        return;
    site_reader_collect(sites->reader, now_ns, &sites->waiting);
    enter_waiting(sites, INT64_MAX);

    struct profile *profile = sites->context->profile;
    pid_t pid = sites->context->process->pid;
    int64_t lost = (int64_t)MIN(site_reader_lost(sites->reader), INT64_MAX);
    if (lost)
        profile_note(profile, &(struct finding){FINDING_SITES_LOST, pid, .values = {lost}});
    if (sites->lapsed_ns)
        profile_note(profile,
                     &(struct finding){FINDING_SITES_LAPSED, pid, .values = {sites->lapsed_ns}});
}
