/* What reading the allocations of one process goes by. */
#pragma once

#include "alloc/site_source.h"
#include "recorder/stack_builder.h"

struct allocation_options {
    const char *symbol; /* --alloc-symbol, or NULL */
    const char *source; /* --alloc-source, or NULL */
    bool sample_sites;  /* take the preload library's lease; a single pass does not */
    struct site_options sites;
};

enum program_ending {
    PROGRAM_RUNS_ON, /* it is the recording that ends */
    PROGRAM_EXITED,
    PROGRAM_REPLACED, /* by exec */
};

struct allocation_context {
    struct stream *stream;
    struct sample_process *sampled;
    const struct int_map *threads_by_ns_tid; /* its sample_threads, with those that just exited */
    const int64_t *reported_ns;              /* as in struct recording */
    struct address_space *space;
    struct readers *readers;
    struct stack_builder *builder;
    const struct allocation_options *options;
    int frequency_hz;
    bool is_new;         /* the program began during the recording */
    bool has_just_begun; /* it did, or the process was forked during the recording */
};
