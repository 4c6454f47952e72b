#include "recorder/allocation_sites.h"

#include "elf/relocations.h"
#include "probe/probe.h"
#include "recorder/live_blocks.h"
#include "recorder/runtime_sites.h"
#include "util/clock.h"

/*
 * A thread's first samples can arrive before the sampler has reported the thread. They wait until
 * its reports are this much further, however long the tool was held up meanwhile.
 */
#define THREAD_PATIENCE_NS (100 * NS_PER_MS)
#define THREAD_PATIENCE_TICKS 2 /* since a tick falls anywhere in its interval */
#define MAX_WAITING_BYTES (32 * MIB)

#define USUAL_DELAY_NS (500 * NS_PER_MS) /* until the probes are in place */

#define UNSEEN_THREADS_NAME "(short-lived threads)"

struct waiting_sample {
    struct site_sample sample;
    int64_t collected_ns;
};

struct allocation_sites {
    const struct allocation_context *context;
    struct alloc_target target;
    const struct site_source *source;
    struct site_options options; /* the recording's, as they hold for this program */
    uint64_t version;            /* one more than that of the modules when they were searched */
    void *reader;
    const struct finding *refusal;
    struct runtime_sites *of_runtime; /* or NULL */
    int64_t opened_ns, spent_ns;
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
    if (sites->of_runtime)
        runtime_sites_free(sites->of_runtime);
    VEC_FOREACH (waiting, &sites->waiting)
        free(waiting->sample.stack);
    VEC_FREE(&sites->waiting);
    live_blocks_free(&sites->live);
    free(sites);
}

static const struct finding *keep(const struct allocation_sites *sites, struct finding finding)
{
    return finding_pool_add(&sites->context->stream->catalog->findings, &finding);
}

static void open_source(struct allocation_sites *sites)
{
    const struct allocation_context *context = sites->context;
    sites->options = context->options->sites;
    sites->options.earlier_cost_ns = MAX(context->sampled->figures.probe_cost_ns, 0);
    AUTO_ERROR struct error *error =
        sites->source->open(&sites->target, &sites->options, &sites->reader);
    sites->opened_ns = clock_now_ns();
    /* A process that has just ended is no cause for a warning. */
    if (error && error->errnum != ESRCH && error->errnum != ENOENT)
        sites->refusal =
            keep(sites, (struct finding){FINDING_SITES_UNREADABLE, sites->target.process->pid,
                                         .detail = error->message, .fix = error->hint});
}

static void enter_sample(struct allocation_sites *sites, const struct sample_thread *thread,
                         const struct waiting_sample *waiting)
{
    const struct allocation_context *context = sites->context;
    const struct site_sample *site = &waiting->sample;
    struct snapshot snapshot = {
        .syscall = {.number = SYSCALL_NONE},
        .is_in_call = true,
        .ranges = {{site->stack_pointer, site->stack_bytes, site->stack}},
        .range_count = 1,
    };
    registers_set(&snapshot.registers, REGISTER_PC, site->return_address);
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

struct site_status allocation_sites_status(const struct allocation_sites *sites)
{
    struct site_status status = sites->status;
    status.follows_blocks |= sites->of_runtime && runtime_sites_is_readable(sites->of_runtime);
    return status;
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
    int64_t patience_ns = THREAD_PATIENCE_NS +
                          THREAD_PATIENCE_TICKS * NS_PER_S / MAX(sites->context->frequency_hz, 1);
    enter_waiting(sites, is_last ? INT64_MAX : *sites->context->reported_ns - patience_ns);
    if (is_listed)
        live_blocks_update(&sites->live, &ids);
}

static void update_status(struct allocation_sites *sites)
{
    sites->status = (struct site_status){0};
    sites->source->status(sites->reader, &sites->status);
}

int64_t allocation_sites_measure_footprint(struct allocation_sites *sites)
{
    if (sites->reader)
        update_status(sites);
    return sites->status.footprint_bytes;
}

void allocation_sites_step(struct allocation_sites *sites, int64_t now_ns)
{
    uint64_t version = address_space_version(sites->context->space) + 1;
    if (version != sites->version && !sites->reader && !sites->refusal)
        open_source(sites);
    if (version != sites->version && !sites->of_runtime)
        sites->of_runtime = runtime_sites_new(sites->context);
    sites->version = version;
    if (sites->of_runtime)
        runtime_sites_step(sites->of_runtime, now_ns);
    if (!sites->reader)
        return;

    /* In this order, a process that waits to exit is let go only once its samples are safe. */
    collect(sites, now_ns, false);
    if (sites->source->keep_going(sites->reader, now_ns)) {
        struct profile_process *figures = &sites->context->sampled->figures;
        figures->site_source = figures->site_source ?: sites->source->name;
        profile_accumulate(&figures->alloc_site_samples, 0);
    }
    update_status(sites);
    if (sites->status.is_spent && !sites->spent_ns)
        sites->spent_ns = now_ns;
}

static void warn_of_gaps(const struct allocation_sites *sites)
{
    const struct site_status *status = &sites->status;
    const struct site_options *options = &sites->context->options->sites;
    pid_t pid = sites->target.process->pid;
    const struct finding gaps[] = {
        {FINDING_SITES_OVER_BUDGET, pid,
         .values = {sites->spent_ns ? status->cost_ns : 0, sites->spent_ns - sites->opened_ns}},
        {FINDING_SITES_LOST, pid, .values = {status->lost_samples}},
        {FINDING_SITES_LAPSED, pid, .values = {status->lapsed_ns}},
        {FINDING_SITES_UNFOLLOWED, pid,
         .values = {options->wants_live ? status->unfollowed_bytes : 0}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
        if (gaps[i].values[0])
            stream_note(sites->context->stream, &gaps[i]);
    }
}

static bool is_static(const struct allocation_sites *sites)
{
    size_t count;
    const struct loaded_module *modules = address_space_modules(sites->context->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (modules[i].is_program && modules[i].module->image)
            return !image_segment_of_type(modules[i].module->image, PT_INTERP);
    }
    return false;
}

static const struct finding *explain_absence(const struct allocation_sites *sites)
{
    const char *runtime = sites->context->sampled->figures.managed_heap;
    if (sites->refusal)
        return sites->refusal;
    if (runtime)
        return keep(sites, (struct finding){FINDING_SITES_MANAGED_HEAP, .subject = runtime});
    if (sites->context->options->sites.probe)
        return keep(sites, (struct finding){.kind = FINDING_SITES_NOT_PROBED});
    if (sites->context->options->sites.is_preloaded || is_static(sites))
        return keep(sites,
                    (struct finding){FINDING_SITES_NOT_PRELOADED, .values = {is_static(sites)}});
    return keep(sites, (struct finding){.kind = FINDING_SITES_NEED_SOURCE});
}

/** Processes are probed one after another, so the last of many may miss much of the recording. */
static bool was_probed_late(const struct allocation_sites *sites, int64_t now_ns)
{
    int64_t start_ns = sites->context->stream->period_start_ns;
    return sites->context->has_just_begun ||
           sites->opened_ns - start_ns > MAX(USUAL_DELAY_NS, (now_ns - start_ns) / 10);
}

/** Returns why there are no sites or no live bytes, or NULL. */
static const struct finding *finish_source(struct allocation_sites *sites,
                                           enum program_ending ending, int64_t now_ns)
{
    if (!sites->reader)
        return explain_absence(sites);
    collect(sites, now_ns, true);
    update_status(sites);
    warn_of_gaps(sites);

    struct profile_process *figures = &sites->context->sampled->figures;
    const struct site_options *options = &sites->context->options->sites;
    if (options->probe) {
        profile_accumulate(&figures->probed_calls, sites->status.probed_calls);
        profile_accumulate(&figures->probe_cost_ns, sites->status.cost_ns);
        if (was_probed_late(sites, now_ns))
            stream_note(sites->context->stream, &(struct finding){.kind = FINDING_SITES_LATE});
    }
    if (!profile_known(figures->alloc_site_samples))
        return explain_absence(sites);
    if (!sites->status.follows_blocks)
        return options->probe ? NULL
                              : keep(sites, (struct finding){.kind = FINDING_SITES_OLD_LIBRARY});
    profile_accumulate(&figures->live_samples,
                       ending == PROGRAM_REPLACED ? 0 : live_blocks_send(&sites->live));
    return NULL;
}

/** What a launcher gave before it called exec says nothing of this program, which gave nothing. */
static void disown_earlier_sites(const struct allocation_sites *sites, enum program_ending ending)
{
    struct profile_process *figures = &sites->context->sampled->figures;
    const struct site_options *options = &sites->context->options->sites;
    if (!figures->alloc_site_samples)
        figures->alloc_site_samples = PROFILE_UNKNOWN;
    if (!profile_known(figures->alloc_site_samples) || ending == PROGRAM_REPLACED ||
        !options->wants_bytes)
        return;
    stream_note(sites->context->stream,
                &(struct finding){FINDING_SITES_BEFORE_EXEC, .pid = figures->pid});
    if (!options->wants_live) /* or else the reason stands in place of the live bytes */
        stream_note(sites->context->stream, explain_absence(sites));
}

void allocation_sites_finish(struct allocation_sites *sites, enum program_ending ending,
                             int64_t now_ns)
{
    struct profile_process *figures = &sites->context->sampled->figures;
    if (!sites->reader && !sites->of_runtime)
        disown_earlier_sites(sites, ending);
    figures->live_samples = PROFILE_UNKNOWN;

    const struct finding *of_runtime =
        sites->of_runtime ? runtime_sites_finish(sites->of_runtime, ending) : NULL;
    const struct finding *of_source = finish_source(sites, ending, now_ns);
    figures->sites_unavailable = sites->of_runtime ? of_runtime : of_source;
    if (sites->refusal && !sites->of_runtime && ending != PROGRAM_REPLACED)
        stream_note(sites->context->stream, sites->refusal);
    if (sites->context->options->sites.wants_bytes && figures->managed_heap && sites->has_samples &&
        (!sites->of_runtime || of_runtime))
        stream_note(sites->context->stream,
                    &(struct finding){FINDING_SITES_ONLY_MALLOC, figures->pid,
                                      .subject = figures->managed_heap});
}
