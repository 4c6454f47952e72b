/* What all the processes of a recording share. */
#pragma once

#include "proc/open_files.h"
#include "recorder/allocations.h"
#include "recorder/quality.h"
#include "sampler/sampler.h"

struct recording {
    struct stream stream;
    struct sampler *sampler;
    const struct sampler_options *sampling;
    struct module_cache *cache;
    struct stack_builder *builder;
    const struct allocation_options *allocation;
    struct quality quality;
    struct open_files open_files;
    bool adds_up_waits;
    int frequency_hz; /* 0 for a single pass */
    int64_t start_ns;
    int64_t reported_ns;  /* the time of the sampler's latest event, from its first tick's end on */
    int64_t idle_step_ns; /* how often a program that gives no samples is looked at */
};
