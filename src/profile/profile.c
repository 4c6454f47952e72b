#include "profile/profile.h"

void profile_accumulate(int64_t *total, int64_t amount)
{
    if (!profile_known(amount))
        return;
    if (!profile_known(*total))
        *total = amount;
    else if (__builtin_add_overflow(*total, amount, total) || !profile_known(*total))
        *total = amount < 0 ? -INT64_MAX : INT64_MAX;
}

struct profile *profile_new(void)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct profile *profile = MEM_NEW(struct profile);
    profile->start_time_ns = profile->duration_ns = profile->frequency_hz = unknown;
    profile->quality =
        (struct profile_quality){unknown, unknown, unknown, unknown, unknown, unknown};
    return profile;
}

void profile_free(struct profile *profile)
{
    VEC_FOREACH (thread, &profile->threads)
        timeline_free(&thread->timeline);
    VEC_FOREACH (deadlock, &profile->deadlocks)
        VEC_FREE(&deadlock->threads);
    VEC_FREE(&profile->processes);
    VEC_FREE(&profile->threads);
    VEC_FREE(&profile->modules);
    VEC_FREE(&profile->frames);
    VEC_FREE(&profile->locations);
    VEC_FREE(&profile->stack_locations);
    VEC_FREE(&profile->stacks);
    VEC_FREE(&profile->deadlocks);
    VEC_FREE(&profile->warnings);
    string_pool_free(&profile->strings);
    finding_pool_free(&profile->findings);
    hash_index_free(&profile->location_index);
    hash_index_free(&profile->stack_index);
    free(profile);
}

const char *profile_intern(struct profile *profile, const char *text)
{
    return string_pool_add(&profile->strings, text);
}

const struct finding *profile_intern_finding(struct profile *profile, const struct finding *finding)
{
    return finding_pool_add(&profile->findings, finding);
}

uint32_t profile_add_process(struct profile *profile)
{
    struct profile_process process = {0};
    process.pid = process.ns_pid = process.start_ticks = process.generation = process.observed_ns =
        process.cpu_ns = process.unseen_children_cpu_ns = process.rss_start_bytes =
            process.rss_end_bytes = process.throttled_ns = process.alloc_site_samples =
                PROFILE_UNKNOWN;
    VEC_PUSH(&profile->processes, process);
    return profile->processes.count - 1;
}

uint32_t profile_add_thread(struct profile *profile, uint32_t process)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct profile_thread thread = {
        .process = process,
        .last_stack = PROFILE_NONE,
        .wait.owner_tid = unknown,
        .alloc = {unknown, unknown, unknown, unknown, unknown, unknown},
    };
    thread.tid = thread.ns_tid = thread.cpu_ns = thread.unplaced_cpu_ns = thread.run_delay_ns =
        thread.minor_faults = unknown;
    VEC_PUSH(&profile->threads, thread);
    return profile->threads.count - 1;
}

uint32_t profile_add_module(struct profile *profile, const struct profile_module *module)
{
    struct profile_module copy = {
        .path = profile_intern(profile, module->path),
        .build_id = profile_intern(profile, module->build_id),
        .found_in = profile_intern(profile, module->found_in),
    };
    VEC_PUSH(&profile->modules, copy);
    return profile->modules.count - 1;
}

struct location_key {
    const struct profile *profile;
    struct profile_location wanted;
};

static bool location_matches(const void *opaque, uint32_t position)
{
    const struct location_key *key = opaque;
    const struct profile_location *location = &key->profile->locations.items[position];
    return location->address == key->wanted.address && location->module == key->wanted.module &&
           location->is_return_address == key->wanted.is_return_address;
}

uint32_t profile_locate(struct profile *profile, uint32_t module, uint64_t address,
                        bool is_return_address)
{
    struct location_key key = {
        profile,
        {.module = module,
         .has_address = true,
         .is_return_address = is_return_address,
         .address = address},
    };
    uint64_t hash = hash_mix(hash_mix(0, module), address);
    uint32_t position = hash_index_find(&profile->location_index, hash, location_matches, &key);
    if (position == HASH_NONE) {
        position = profile->locations.count;
        VEC_PUSH(&profile->locations, key.wanted);
        hash_index_add(&profile->location_index, hash, position);
    }
    return position;
}

void profile_name_location(struct profile *profile, uint32_t location,
                           const struct profile_frame *frames, size_t count)
{
    profile->locations.items[location].first_frame = profile->frames.count;
    profile->locations.items[location].frame_count = count;
    for (size_t i = 0; i < count; i++) {
        struct profile_frame frame = frames[i];
        frame.function = profile_intern(profile, frame.function);
        frame.file = profile_intern(profile, frame.file);
        VEC_PUSH(&profile->frames, frame);
    }
}

struct stack_key {
    const struct profile *profile;
    const uint32_t *locations;
    struct profile_stack wanted;
};

static bool stack_matches(const void *opaque, uint32_t position)
{
    const struct stack_key *key = opaque;
    const struct profile_stack *stack = &key->profile->stacks.items[position];
    return stack->thread == key->wanted.thread && stack->depth == key->wanted.depth &&
           stack->incomplete_reason == key->wanted.incomplete_reason &&
           (!stack->depth || memcmp(&key->profile->stack_locations.items[stack->first_location],
                                    key->locations, stack->depth * sizeof(uint32_t)) == 0);
}

static uint64_t hash_stack(uint32_t thread, const uint32_t *locations, size_t depth)
{
    return hash_bytes(hash_mix(0, thread), locations, depth * sizeof(*locations));
}

uint32_t profile_find_stack(struct profile *profile, uint32_t thread, const uint32_t *locations,
                            size_t depth, const struct finding *incomplete_reason)
{
    struct stack_key key = {
        profile,
        locations,
        {.thread = thread,
         .first_location = profile->stack_locations.count,
         .depth = depth,
         .incomplete_reason = profile_intern_finding(profile, incomplete_reason),
         .weights = {PROFILE_UNKNOWN, PROFILE_UNKNOWN, PROFILE_UNKNOWN}},
    };
    uint64_t hash = hash_stack(thread, locations, depth);
    uint32_t position = hash_index_find(&profile->stack_index, hash, stack_matches, &key);
    if (position == HASH_NONE) {
        position = profile->stacks.count;
        VEC_APPEND(&profile->stack_locations, locations, depth);
        VEC_PUSH(&profile->stacks, key.wanted);
        hash_index_add(&profile->stack_index, hash, position);
    }
    return position;
}

static bool is_empty(const struct profile_stack *stack)
{
    for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (stack->weights[weight] > 0)
            return false;
    }
    return stack->samples == 0;
}

void profile_drop_empty_stacks(struct profile *profile)
{
    AUTO_FREE uint32_t *renumbered = mem_alloc(profile->stacks.count, sizeof(*renumbered));
    uint32_t kept = 0;
    hash_index_free(&profile->stack_index);
    for (size_t i = 0; i < profile->stacks.count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        renumbered[i] = is_empty(&stack) ? PROFILE_NONE : kept;
        if (renumbered[i] == PROFILE_NONE)
            continue;
        const uint32_t *locations = profile->stack_locations.items + stack.first_location;
        hash_index_add(&profile->stack_index, hash_stack(stack.thread, locations, stack.depth),
                       kept);
        profile->stacks.items[kept++] = stack;
    }
    profile->stacks.count = kept;
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->last_stack != PROFILE_NONE)
            thread->last_stack = renumbered[thread->last_stack];
    }
}

void profile_note(struct profile *profile, const struct finding *finding)
{
    if (!finding)
        return;
    const struct finding *warning = profile_intern_finding(profile, finding);
    VEC_FOREACH (known, &profile->warnings) {
        if (*known == warning)
            return;
    }
    VEC_PUSH(&profile->warnings, warning);
}
