#include "recorder/checkup.h"

#include "proc/access.h"
#include "proc/command_line.h"
#include "proc/limits.h"
#include "recorder/memory_margin.h"
#include "sampler/sampler.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/shortage.h"

static void check_modules(struct checkup *checkup, struct address_space *space)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    for (int programs = 1; programs >= 0; programs--) {
        for (size_t i = 0; i < count; i++) {
            if (loaded[i].is_program != programs)
                continue;
            module_retain(loaded[i].module);
            VEC_PUSH(
                &checkup->modules,
                (struct checked_module){loaded[i].module,
                                        module_coverage_of(&checkup->findings, loaded[i].module)});
        }
    }
    checkup->jit = jit_coverage_of(&checkup->findings, space);
}

static void check_runtimes(struct checkup *checkup, struct address_space *space)
{
    AUTO(stream_free) struct stream stream = {catalog_new(), .period_start_ns = clock_now_ns()};
    AUTO(readers_freep) struct readers *readers = readers_new(space, &stream);
    readers_update(readers, clock_now_ns());
    struct reader_status statuses[RUNTIME_MAX_COUNT];
    size_t count = readers_list(readers, statuses);
    for (const struct reader_status *status = statuses; status < statuses + count; status++) {
        const struct frame_reader *reader = status->runtime->reader;
        struct finding trouble = status->trouble ? readers_trouble(status) : (struct finding){0};
        VEC_PUSH(&checkup->runtimes,
                 (struct checked_runtime){
                     status->runtime->name,
                     string_pool_add(&checkup->findings.strings, status->version),
                     status->trouble ? NULL : reader->gives, reader->plan != NULL,
                     status->trouble ? finding_pool_add(&checkup->findings, &trouble) : NULL});
        /* Then a perf map has nothing to add, or the trouble has already said how to get one. */
        if ((!status->trouble || reader->fallback) && checkup->jit.runtime == status->runtime->name)
            checkup->jit.fix = NULL;
    }
}

/** The tracker decides as it would in a recording, on a stream that has no sink. */
static void check_allocation(struct checkup *checkup, struct address_space *space,
                             const struct allocation_options *options)
{
    AUTO(stream_free) struct stream stream = {catalog_new(), .period_start_ns = clock_now_ns()};
    struct sample_process sampled = stream_new_process(&stream);
    struct runtime_list runtimes = runtimes_in_space(space);
    sampled.figures.managed_heap = runtimes_managed_heap(&runtimes);
    struct allocation_options counters_only = {options->symbol, options->source,
                                               .sample_sites = false};
    struct allocation_context context = {
        .stream = &stream, .sampled = &sampled, .space = space, .options = &counters_only};
    struct allocation_tracker *tracker = allocation_tracker_new(&context);
    allocation_tracker_step(tracker, clock_now_ns());
    allocation_tracker_finish(tracker, true, clock_now_ns());
    allocation_tracker_free(tracker);
    checkup->alloc_source = sampled.figures.alloc_source;
    checkup->alloc_unavailable =
        finding_pool_add(&checkup->findings, sampled.figures.alloc_unavailable);
}

static struct error *examine(struct checkup *checkup, struct sampler_options *sampling,
                             struct module_cache *cache,
                             const struct allocation_options *allocation)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    TRY(limits_check_schedstat());
    TRY(memory_margin_require_room());
    TRY(access_resolve(checkup->pid, &checkup->pid));
    TRY(sampler_prepare(sampling));
    TRY(sampler_check_access(sampling, checkup->pid));
    checkup->method = sampler_method(sampling);
    if (sampling->perf.reach != PERF_REACH_KERNEL)
        checkup->perf_limit = perf_access_explain(sampling->perf);
    TRY(process_open(checkup->pid, &process));
    struct proc_stat stat;
    if (!process_read_stat(&process, checkup->pid, &stat))
        return error_new(ERROR_NO_PROCESS, "process %d has exited", checkup->pid);
    memcpy(checkup->name, stat.name, sizeof(checkup->name));
    checkup->command_line = command_line_read(&process);
    checkup->thread_count = stat.thread_count;

    struct address_space *space = address_space_new(&process, cache);
    check_modules(checkup, space);
    check_runtimes(checkup, space);
    check_allocation(checkup, space, allocation);
    address_space_free(space);
    return NULL;
}

struct checkup checkup_run(pid_t id, struct sampler_options sampling, struct module_cache *cache,
                           const struct allocation_options *allocation)
{
    struct checkup checkup = {.pid = id};
    checkup.refusal = examine(&checkup, &sampling, cache, allocation);
    /* What we had no room to open would be reported as missing or stripped. */
    if (shortage_errno() || (descriptors_were_refused() && !checkup.refusal)) {
        error_free(checkup.refusal);
        checkup.refusal = limits_explain(shortage_errno() ?: EMFILE);
    }
    return checkup;
}

void checkup_free(struct checkup *checkup)
{
    free(checkup->command_line);
    VEC_FREE(&checkup->modules);
    VEC_FREE(&checkup->runtimes);
    error_free(checkup->refusal);
    error_free(checkup->perf_limit);
    finding_pool_free(&checkup->findings);
}
