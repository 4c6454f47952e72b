#include "recorder/checkup.h"

#include "proc/access.h"
#include "sampler/tracer.h"
#include "util/clock.h"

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

/** The tracker decides as it would in a recording, on a profile that is then thrown away. */
static void check_allocation(struct checkup *checkup, struct address_space *space,
                             struct module_cache *cache, const struct allocation_options *options)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    struct allocation_context context = {
        .profile = profile,
        .process_index = profile_add_process(profile),
        .process = address_space_process(space),
        .space = space,
        .builder = stack_builder_new(profile, cache),
        .options = options,
        .start_ns = clock_now_ns(),
    };
    struct profile_process *entry = &profile->processes.items[context.process_index];
    entry->pid = checkup->pid;
    struct allocation_tracker *tracker = allocation_tracker_new(&context);
    allocation_tracker_step(tracker, clock_now_ns());
    allocation_tracker_finish(tracker, true, clock_now_ns());
    allocation_tracker_free(tracker);
    stack_builder_free(context.builder);
    checkup->alloc_source = entry->alloc_source ? mem_strdup(entry->alloc_source) : NULL;
    checkup->alloc_unavailable = finding_pool_add(&checkup->findings, entry->alloc_unavailable);
}

static struct error *examine(struct checkup *checkup, struct module_cache *cache,
                             const struct allocation_options *allocation)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    TRY(access_resolve(checkup->pid, &checkup->pid));
    TRY(access_check(checkup->pid, tracer_is_allowed()));
    TRY(process_open(checkup->pid, &process));
    struct proc_stat stat;
    if (!process_read_stat(&process, checkup->pid, &stat))
        return error_new(ERROR_NO_PROCESS, "process %d has exited", checkup->pid);
    memcpy(checkup->name, stat.name, sizeof(checkup->name));
    checkup->thread_count = stat.thread_count;

    struct address_space *space = address_space_new(&process, cache);
    check_modules(checkup, space);
    check_allocation(checkup, space, cache, allocation);
    address_space_free(space);
    return NULL;
}

struct checkup checkup_run(pid_t id, struct module_cache *cache,
                           const struct allocation_options *allocation)
{
    struct checkup checkup = {.pid = id};
    checkup.refusal = examine(&checkup, cache, allocation);
    return checkup;
}

void checkup_free(struct checkup *checkup)
{
    VEC_FREE(&checkup->modules);
    error_free(checkup->refusal);
    free(checkup->alloc_source);
    finding_pool_free(&checkup->findings);
}
