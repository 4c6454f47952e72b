#include "sink/sum.h"

#include "profile/wait_totals.h"

static uint32_t index_of(const struct int_map *indexes, uint64_t id)
{
    uint64_t index;
    return int_map_get(indexes, id, &index) ? index : PROFILE_NONE;
}

uint32_t sum_process_index(const struct sum *sum, const struct sample_process *process)
{
    return index_of(&sum->processes, process->id);
}

uint32_t sum_thread_index(const struct sum *sum, const struct sample_thread *thread)
{
    return index_of(&sum->threads, thread->id);
}

/** The entry is made if it is new, with all that tells who it is but no figures. */
static uint32_t find_process(struct sum *sum, const struct sample_process *process)
{
    uint32_t index = sum_process_index(sum, process);
    if (index == PROFILE_NONE) {
        index = profile_add_process(sum->profile);
        int_map_put(&sum->processes, process->id, index);
        struct profile_process *entry = &sum->profile->processes.items[index];
        entry->pid = process->figures.pid;
        entry->name = string_pool_add(&sum->profile->names, process->figures.name);
    }
    return index;
}

/** Likewise. An allocation's sample can come in the period after its thread's last. */
static uint32_t find_thread(struct sum *sum, const struct sample_thread *thread)
{
    uint32_t index = sum_thread_index(sum, thread);
    if (index == PROFILE_NONE) {
        index = profile_add_thread(sum->profile, find_process(sum, thread->process));
        int_map_put(&sum->threads, thread->id, index);
        struct profile_thread *entry = &sum->profile->threads.items[index];
        entry->tid = thread->figures.tid;
        entry->name = string_pool_add(&sum->profile->names, thread->figures.name);
        entry->runtime_name = string_pool_add(&sum->profile->names, thread->figures.runtime_name);
        entry->state = thread->figures.state;
    }
    return index;
}

static uint32_t find_stack(struct profile *profile, uint32_t thread,
                           const struct sample_stack *stack)
{
    return profile_find_stack(profile, thread, stack->locations, stack->depth,
                              stack->incomplete_reason);
}

static void set_process(struct sink *sink, const struct sample_process *process)
{
    struct sum *sum = (struct sum *)sink;
    uint32_t index = find_process(sum, process);
    struct profile_process *entry = &sum->profile->processes.items[index];
    *entry = process->figures;
    entry->name = string_pool_add(&sum->profile->names, entry->name);
    entry->command_line = string_pool_add(&sum->profile->names, entry->command_line);
}

static void set_thread(struct sink *sink, const struct sample_thread *thread)
{
    struct sum *sum = (struct sum *)sink;
    uint32_t index = find_thread(sum, thread);
    struct profile_thread *entry = &sum->profile->threads.items[index];
    uint32_t process = entry->process;
    timeline_free(&entry->timeline);
    *entry = thread->figures;
    entry->process = process;
    entry->name = string_pool_add(&sum->profile->names, entry->name);
    entry->runtime_name = string_pool_add(&sum->profile->names, entry->runtime_name);
    entry->timeline = timeline_copy(&entry->timeline);
    if (thread->last_stack)
        entry->last_stack = find_stack(sum->profile, index, thread->last_stack);
}

uint32_t sum_add_sample(struct profile *profile, uint32_t thread, const struct sample *sample)
{
    uint32_t index = find_stack(profile, thread, sample->stack);
    struct profile_stack *stack = &profile->stacks.items[index];
    stack->samples += sample->count;
    for (int weight = 0; weight < WEIGHT_COUNT; weight++)
        profile_accumulate(&stack->weights[weight], sample->weights[weight]);
    profile_accumulate(&stack->system_ns, sample->system_ns);
    return index;
}

static void add_wait(struct profile *profile, uint32_t stack, const struct sample *sample)
{
    const struct sample_stack *owner = sample->wait->owner_stack;
    struct profile_wait_total total = {stack, sample->wait->wait,
                                       .wall_ns = sample->weights[WEIGHT_WALL]};
    if (owner)
        total.owner_stack = (struct profile_stack){.depth = owner->depth,
                                                   .incomplete_reason = owner->incomplete_reason};
    wait_totals_add(profile, &total, owner ? owner->locations : NULL);
}

static void add_sample(struct sink *sink, const struct sample *sample)
{
    struct sum *sum = (struct sum *)sink;
    struct profile *profile = sum->profile;
    uint32_t stack = sum_add_sample(profile, find_thread(sum, sample->thread), sample);
    if (sample->wait)
        add_wait(profile, stack, sample);
    if (!profile_known(sample->time_ns))
        return;
    struct timed_sample timed = {
        .start_ns = MAX(sample->time_ns - sum->stream->period_start_ns, 0),
        .length_ns = MAX(MAX(sample->weights[WEIGHT_WALL], sample->weights[WEIGHT_CPU]), 1),
        .stack = stack,
        .state = sample->state,
        .count = sample->count,
        .system_ns = sample->system_ns,
    };
    memcpy(timed.weights, sample->weights, sizeof(timed.weights));
    history_add(&profile->history, timed, profile->stacks.count);
}

static void void_counters(struct sink *sink, const struct sample_process *process,
                          uint64_t first_id, uint64_t last_id)
{
    struct sum *sum = (struct sum *)sink;
    for (uint64_t id = first_id; id <= last_id; id++) {
        uint32_t index = index_of(&sum->threads, id);
        if (index == PROFILE_NONE)
            continue;
        struct profile_thread *entry = &sum->profile->threads.items[index];
        if (entry->process == sum_process_index(sum, process)) {
            entry->alloc = profile_unknown_thread().alloc;
            free(TAKE(entry->timeline.series[TIMELINE_ALLOC_BYTES]));
        }
    }
}

struct sum sum_open(const struct stream *stream)
{
    struct profile *profile = profile_new_with(stream->catalog);
    profile->history.resolution_ns = HISTORY_FINEST_NS;
    return (struct sum){
        {set_process, set_thread, add_sample, void_counters}, stream, .profile = profile};
}

void sum_free(struct sum *sum)
{
    profile_freep(&sum->profile);
    int_map_free(&sum->processes);
    int_map_free(&sum->threads);
}

struct profile *sum_take(struct sum *sum)
{
    struct profile *profile = TAKE(sum->profile);
    sum_free(sum);
    *sum = sum_open(sum->stream);
    return profile;
}
