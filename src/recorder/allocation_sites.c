#include "recorder/allocation_sites.h"

#include "probe/probe.h"
#include "recorder/live_blocks.h"
#include "util/clock.h"

/** A new thread's first samples can arrive before the sampler has reported the thread. */
#define THREAD_PATIENCE_NS (100 * NS_PER_MS)
#define MAX_WAITING_BYTES (32 * MIB)

#define UNSEEN_THREADS_NAME "(short-lived threads)"

struct waiting_sample {
    struct site_sample sample;
    int64_t collected_ns;
};

struct allocation_sites {
    const struct allocation_context *context;
    struct alloc_target target;
    const struct site_source *source;
    uint64_t version; /* one more than that of the modules when they were searched */
    void *reader;
    bool is_refused;
    struct site_status status;
    VEC(struct waiting_sample) waiting;
    struct sample_thread unseen; /* stands for all that came and went between two ticks */
    struct live_blocks live;
    bool has_samples;
};

struct allocation_sites *allocation_sites_new(const struct allocation_context *context)
{
    struct allocation_sites *sites = MEM_NEW(struct allocation_sites);
    sites->context = context;
    sites->target =
        (struct alloc_target){address_space_process(context->space), context->space, NULL};
    sites->source = context->options->sites.probe ? &site_source_probe : &site_source_preload;
    sites->unseen = stream_new_thread(context->stream, context->sampled);
    sites->unseen.figures.name = UNSEEN_THREADS_NAME;
    sites->unseen.figures.state = THREAD_EXITED;
    sites->live.stream = context->stream;
    return sites;
}

void allocation_sites_free(struct allocation_sites *sites)
{
    if (sites->reader)
        sites->source->close(sites->reader);
    VEC_FOREACH (waiting, &sites->waiting)
        free(waiting->sample.stack);
    VEC_FREE(&sites->waiting);
    live_blocks_free(&sites->live);
    free(sites);
}

static void open_source(struct allocation_sites *sites)
{
    const struct allocation_context *context = sites->context;
    AUTO_ERROR struct error *error =
        sites->source->open(&sites->target, &context->options->sites, &sites->reader);
    sites->is_refused = error;
    /* A process that has just ended is no cause for a warning. */
    if (error && error->errnum != ESRCH && error->errnum != ENOENT)
        stream_note(context->stream,
                    &(struct finding){FINDING_SITES_UNREADABLE, sites->target.process->pid,
                                      .detail = error->message, .fix = error->hint});
}

static void enter_sample(struct allocation_sites *sites, const struct sample_thread *thread,
                         const struct waiting_sample *waiting)
{
    const struct allocation_context *context = sites->context;
    const struct site_sample *site = &waiting->sample;
    struct snapshot snapshot = {
        .syscall = {.number = SYSCALL_NONE},
        .ranges = {{site->stack_pointer, site->stack_bytes, site->stack}},
        .range_count = 1,
    };
    /* An address inside the call: the one after it may belong to another line or function. */
    registers_set(&snapshot.registers, REGISTER_PC, site->return_address - 1);
    registers_set(&snapshot.registers, REGISTER_SP, site->stack_pointer);
    registers_set(&snapshot.registers, REGISTER_FP, site->frame_pointer);

    struct sample_stack *stack =
        stack_builder_add(context->builder, context->space, context->readers, &snapshot).stack;
    struct sample sample = sample_of_bytes(waiting->collected_ns, thread, stack, WEIGHT_ALLOC,
                                           (int64_t)site->weight_bytes);
    if (site->block_id) {
        sample.weights[WEIGHT_LIVE] = 0;
        live_blocks_add(&sites->live, site->block_id, &sample);
    }
    stream_send_sample(context->stream, &sample);
    stack_pool_release(&context->stream->stacks, stack);
    profile_accumulate(&context->sampled->figures.alloc_site_samples, 1);
    sites->has_samples = true;
}

bool allocation_sites_has_samples(const struct allocation_sites *sites)
{
    return sites->has_samples;
}

const struct site_status *allocation_sites_status(const struct allocation_sites *sites)
{
    return &sites->status;
}

/** Enter the samples whose threads are known, and those that were collected by @overdue_ns. */
static void enter_waiting(struct allocation_sites *sites, int64_t overdue_ns)
{
    size_t kept = 0, kept_bytes = 0;
    VEC_FOREACH (waiting, &sites->waiting) {
        const struct sample_thread *thread =
            int_map_pointer(sites->context->threads_by_ns_tid, (uint64_t)waiting->sample.ns_tid);
        if (!thread && waiting->collected_ns > overdue_ns && kept_bytes < MAX_WAITING_BYTES) {
            kept_bytes += sizeof(*waiting) + waiting->sample.stack_bytes;
            sites->waiting.items[kept++] = *waiting;
            continue;
        }
        enter_sample(sites, thread ?: &sites->unseen, waiting);
        free(waiting->sample.stack);
    }
    sites->waiting.count = kept;
}

/** The list comes right after the samples, and the walks last: a process may be about to go. */
static void collect(struct allocation_sites *sites, int64_t now_ns, bool is_last)
{
    AUTO_VEC site_sample_list samples = {0};
    sites->source->collect(sites->reader, now_ns, &samples);
    VEC_FOREACH (sample, &samples)
        VEC_PUSH(&sites->waiting, (struct waiting_sample){*sample, now_ns});
    AUTO_VEC block_id_list ids = {0};
    bool is_listed = sites->source->list_live(sites->reader, now_ns, is_last, &ids);
    enter_waiting(sites, is_last ? INT64_MAX : now_ns - THREAD_PATIENCE_NS);
    if (is_listed)
        live_blocks_update(&sites->live, &ids);
}

static void update_status(struct allocation_sites *sites)
{
    sites->status = (struct site_status){0};
    sites->source->status(sites->reader, &sites->status);
}

void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns)
{
    uint64_t version = address_space_version(sites->context->space) + 1;
    if (!sites->reader && !sites->is_refused && version != sites->version)
        open_source(sites);
    sites->version = version;
    if (!sites->reader)
        return;

    /* In this order, a process that waits to exit is let go only once its samples are safe. */
    collect(sites, now_ns, false);
    if (sites->source->keep_going(sites->reader, now_ns)) {
        struct profile_process *figures = &sites->context->sampled->figures;
        figures->site_source = sites->source->name;
        profile_accumulate(&figures->alloc_site_samples, 0);
    }
    update_status(sites);
}

static void warn_of_gaps(const struct allocation_sites *sites)
{
    const struct {
        enum finding_kind kind;
        int64_t amount;
    } gaps[] = {
        {FINDING_SITES_LOST, sites->status.lost_samples},
        {FINDING_SITES_LAPSED, sites->status.lapsed_ns},
    };
    for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
        if (gaps[i].amount)
            stream_note(sites->context->stream,
                        &(struct finding){gaps[i].kind, sites->target.process->pid,
                                          .values = {gaps[i].amount}});
    }
}

void allocation_sites_finish(struct allocation_sites *sites, enum program_ending ending,
                             int64_t now_ns)
{
    if (!sites->reader)
        return;
    collect(sites, now_ns, true);
    update_status(sites);

    struct profile_process *figures = &sites->context->sampled->figures;
    if (sites->status.follows_blocks)
        profile_accumulate(&figures->live_samples,
                           ending == PROGRAM_REPLACED ? 0 : live_blocks_send(&sites->live));
    if (sites->context->options->sites.probe) {
        profile_accumulate(&figures->probed_calls, sites->status.probed_calls);
        profile_accumulate(&figures->probe_cost_ns, sites->status.cost_ns);
    }
    warn_of_gaps(sites);
}
