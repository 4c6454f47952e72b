/* Finds out how well a process could be profiled. It only reads: no thread is stopped. */
#pragma once

#include "recorder/allocations.h"
#include "sampler/options.h"
#include "symbolize/coverage.h"

struct checked_module {
    const struct module *module;
    struct module_coverage coverage;
};

struct checked_runtime {
    const char *name, *version;    /* the second may be NULL */
    const char *gives;             /* what its frames show, or NULL if they cannot be read */
    bool needs_stops;              /* for those of a running thread */
    const struct finding *trouble; /* why they cannot */
};

/** With a refusal, only the pid is known besides. */
struct checkup {
    pid_t pid;
    struct error *refusal;
    char name[PROC_NAME_SIZE];
    char *command_line; /* or NULL */
    size_t thread_count;
    enum sampling_method method;
    struct error *perf_limit; /* why perf events do not reach the kernel, or NULL if they do */
    VEC(struct checked_module) modules; /* the program first */
    VEC(struct checked_runtime) runtimes;
    struct jit_coverage jit;
    const char *alloc_source;
    const struct finding *alloc_unavailable;
    struct finding_pool findings; /* owns all those above */
};

/** Examine the process of thread @id. The result points into @cache. */
struct checkup checkup_run(pid_t id, struct sampler_options sampling, struct module_cache *cache,
                           const struct allocation_options *allocation);
void checkup_free(struct checkup *checkup);
