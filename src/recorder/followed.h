/* One process of a recording: turns the sampler's events about it into entries of the profile. */
#pragma once

#include "recorder/allocations.h"
#include "recorder/quality.h"
#include "sampler/sampler.h"

/** What all the processes of a recording share. */
struct recording {
    struct profile *profile;
    struct sampler *sampler;
    struct module_cache *cache;
    struct stack_builder *builder;
    const struct allocation_options *allocation;
    struct quality quality;
    int64_t start_ns;
};

struct followed;

/** Add @pid to the profile; it may be gone already. */
struct followed *followed_new(struct recording *recording, pid_t pid);
void followed_free(struct followed *followed);

/** Open its files now, so that this does not delay the first readings. */
void followed_open_files(struct followed *followed);

/** Its index in the profile. */
uint32_t followed_index(const struct followed *followed);

/** Its facts as first and as last reported, which are zeroed until there is a report. */
const struct process_event *followed_first_facts(const struct followed *followed);
const struct process_event *followed_last_facts(const struct followed *followed);

/** Take in an EVENT_PROCESS, EVENT_THREAD or EVENT_THREAD_EXIT. */
void followed_handle(struct followed *followed, const struct event *event);

/** Call after each batch of events. */
void followed_step(struct followed *followed, int64_t now_ns);

/** Whether every thread has a stack, or never will. */
bool followed_has_all_stacks(const struct followed *followed);

/** Bring the weights of its stacks up to @time_ns. */
void followed_settle(struct followed *followed, int64_t time_ns);

/** The process has exited or, with @alive, sampling is over. Only inspection may follow. */
void followed_end(struct followed *followed, bool alive, int64_t time_ns);

/** Find out what its threads wait for. Their stacks should have been named. */
void followed_inspect(struct followed *followed);

/** Complete that with a second look. Inspect all processes first, so that they share the wait. */
void followed_confirm(struct followed *followed);

/** Its address space, or NULL while it calls exec and once it has exited. */
struct address_space *followed_space(const struct followed *followed);
