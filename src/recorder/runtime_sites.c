#include "recorder/runtime_sites.h"

#include "runtime/table.h"
#include "util/clock.h"

#define READ_INTERVAL_NS (50 * NS_PER_MS)
/** A profile can have many sites: wait this many times as long as reading it took. */
#define REST_FACTOR 50
#define NOTABLE_UNJUDGED_SHARE 0.1

/** The profile does not tell which thread allocated. */
#define THREAD_NAME "(all threads)"

struct sent_site {
    struct sample_stack *stack; /* NULL until it has had any bytes */
    int64_t samples, bytes;
};

struct runtime_sites {
    const struct allocation_context *context;
    const struct runtime *runtime;
    void *reader;                  /* or NULL */
    struct error *trouble;         /* of the last attempt to read */
    const site_total_list *totals; /* NULL until one has succeeded */
    VEC(struct sent_site) sent;    /* one for each of them */
    struct sample_thread thread;
    int64_t next_read_ns;
};

static const struct runtime *find_runtime(const struct loaded_module *module)
{
    struct image *image = module->module->image;
    const struct runtime *runtime = image ? runtime_that_compiled(image) : NULL;
    return runtime && runtime->memory_profile ? runtime : NULL;
}

struct runtime_sites *runtime_sites_new(const struct allocation_context *context)
{
    size_t count;
    const struct loaded_module *module = address_space_modules(context->space, &count);
    const struct runtime *runtime = NULL;
    for (; count && !(runtime = find_runtime(module)); count--)
        module++;
    if (!runtime)
        return NULL;

    struct runtime_sites *sites = MEM_NEW(struct runtime_sites);
    *sites = (struct runtime_sites){context, runtime,
                                    .thread = stream_new_thread(context->stream, context->sampled)};
    sites->thread.figures.name = THREAD_NAME;
    if (context->options->sites.wants_bytes)
        sites->trouble = sites->runtime->memory_profile->open(
            address_space_process(context->space), module, context->is_new, &sites->reader);
    return sites;
}

void runtime_sites_free(struct runtime_sites *sites)
{
    if (sites->reader)
        sites->runtime->memory_profile->close(sites->reader);
    VEC_FOREACH (sent, &sites->sent)
        stack_pool_release(&sites->context->stream->stacks, sent->stack);
    VEC_FREE(&sites->sent);
    error_free(sites->trouble);
    free(sites);
}

/** A runtime keeps only sums, so when these bytes were allocated is unknown. */
static void send_bytes(const struct runtime_sites *sites, const struct sent_site *site,
                       int64_t bytes, int64_t live_bytes)
{
    struct sample sample =
        sample_of_bytes(PROFILE_UNKNOWN, &sites->thread, site->stack, WEIGHT_ALLOC, bytes);
    sample.weights[WEIGHT_LIVE] = live_bytes;
    stream_send_sample(sites->context->stream, &sample);
}

static void read_and_send(struct runtime_sites *sites)
{
    const struct allocation_context *context = sites->context;
    AUTO_ERROR struct error *error =
        sites->runtime->memory_profile->read(sites->reader, &sites->totals);
    /* What was wrong with it says more than that the process has gone since. */
    if (!error || !error->errnum || !sites->trouble) {
        error_free(sites->trouble);
        sites->trouble = TAKE(error);
    }
    if (sites->trouble)
        return;

    struct profile_process *figures = &context->sampled->figures;
    figures->site_source = sites->runtime->memory_profile->name;
    profile_accumulate(&figures->alloc_site_samples, 0);
    for (size_t i = 0; i < sites->totals->count; i++) {
        const struct site_total *total = &sites->totals->items[i];
        struct sent_site *sent = i < sites->sent.count
                                     ? &sites->sent.items[i]
                                     : VEC_PUSH(&sites->sent, (struct sent_site){0});
        if (total->bytes <= sent->bytes)
            continue;
        if (!sent->stack)
            sent->stack =
                stack_builder_add_calls(context->builder, context->space, total->return_addresses,
                                        total->depth, total->is_cut);
        send_bytes(sites, sent, total->bytes - sent->bytes, PROFILE_UNKNOWN);
        profile_accumulate(&figures->alloc_site_samples, total->samples - sent->samples);
        *sent = (struct sent_site){sent->stack, total->samples, total->bytes};
    }
}

void runtime_sites_step(struct runtime_sites *sites, int64_t now_ns)
{
    if (!sites->reader || now_ns < sites->next_read_ns)
        return;
    int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    read_and_send(sites);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    sites->next_read_ns = now_ns + MAX(READ_INTERVAL_NS, cost_ns * REST_FACTOR);
}

bool runtime_sites_is_readable(const struct runtime_sites *sites)
{
    return sites->totals && !sites->trouble;
}

static const struct finding *keep(const struct runtime_sites *sites, const struct finding *finding)
{
    return finding_pool_add(&sites->context->stream->catalog->findings, finding);
}

static const struct finding *send_live(const struct runtime_sites *sites)
{
    struct profile_process *figures = &sites->context->sampled->figures;
    int64_t bytes = 0, judged_bytes = 0;
    for (size_t i = 0; i < sites->sent.count; i++) {
        profile_accumulate(&bytes, sites->sent.items[i].bytes);
        profile_accumulate(&judged_bytes, sites->totals->items[i].judged_bytes);
    }
    if (bytes && !judged_bytes)
        return keep(sites, &(struct finding){.kind = FINDING_SITES_NO_COLLECTION});

    profile_accumulate(&figures->live_samples, 0);
    for (size_t i = 0; i < sites->sent.count; i++) {
        const struct site_total *total = &sites->totals->items[i];
        if (!sites->sent.items[i].stack)
            continue;
        send_bytes(sites, &sites->sent.items[i], 0, total->live_bytes);
        profile_accumulate(&figures->live_samples, total->live_samples);
    }
    if (sites->context->options->sites.wants_live &&
        (double)(bytes - judged_bytes) > (double)bytes * NOTABLE_UNJUDGED_SHARE)
        stream_note(sites->context->stream,
                    &(struct finding){FINDING_SITES_UNCOLLECTED, figures->pid,
                                      .values = {bytes - judged_bytes, bytes}});
    return NULL;
}

const struct finding *runtime_sites_finish(struct runtime_sites *sites, enum program_ending ending)
{
    if (!sites->context->options->sites.wants_bytes)
        return keep(sites,
                    &(struct finding){FINDING_SITES_NOT_ASKED, .subject = sites->runtime->name});
    if (sites->reader && ending == PROGRAM_RUNS_ON)
        read_and_send(sites);

    const struct finding *trouble = NULL;
    if (sites->trouble && !(sites->totals && sites->trouble->errnum)) {
        trouble =
            keep(sites,
                 &(struct finding){FINDING_SITES_UNREADABLE, sites->context->sampled->figures.pid,
                                   .detail = sites->trouble->message, .fix = sites->trouble->hint});
        stream_note(sites->context->stream, trouble);
    }
    /* A new program may have its profile on for a moment, until its runtime has started. */
    if (trouble && !sites->sent.count)
        sites->context->sampled->figures.alloc_site_samples = PROFILE_UNKNOWN;
    if (trouble || !sites->totals || ending == PROGRAM_REPLACED)
        return trouble;
    return send_live(sites);
}
