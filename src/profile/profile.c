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

struct profile *profile_new_with(struct catalog *catalog)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct profile *profile = MEM_NEW(struct profile);
    profile->catalog = catalog_retain(catalog);
    profile->start_time_ns = profile->duration_ns = profile->frequency_hz = unknown;
    profile->quality =
        (struct profile_quality){unknown, unknown, unknown, unknown, unknown, unknown, unknown};
    return profile;
}

struct profile *profile_new(void)
{
    struct catalog *catalog = catalog_new();
    struct profile *profile = profile_new_with(catalog);
    catalog_release(catalog);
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
    VEC_FREE(&profile->stack_locations);
    VEC_FREE(&profile->stacks);
    VEC_FREE(&profile->deadlocks);
    VEC_FREE(&profile->warnings);
    catalog_release(profile->catalog);
    string_pool_free(&profile->names);
    hash_index_free(&profile->stack_index);
    free(profile);
}

const char *profile_intern(struct profile *profile, const char *text)
{
    return catalog_intern(profile->catalog, text);
}

const struct finding *profile_intern_finding(struct profile *profile, const struct finding *finding)
{
    return finding_pool_add(&profile->catalog->findings, finding);
}

struct profile_process profile_unknown_process(void)
{
    struct profile_process process = {0};
    process.pid = process.ns_pid = process.start_ticks = process.generation = process.observed_ns =
        process.cpu_ns = process.unseen_children_cpu_ns = process.rss_start_bytes =
            process.rss_end_bytes = process.throttled_ns = process.alloc_site_samples =
                PROFILE_UNKNOWN;
    process.heap_start_bytes = process.heap_end_bytes = process.live_samples =
        process.probed_calls = process.probe_cost_ns = PROFILE_UNKNOWN;
    return process;
}

uint32_t profile_add_process(struct profile *profile)
{
    VEC_PUSH(&profile->processes, profile_unknown_process());
    return profile->processes.count - 1;
}

struct profile_thread profile_unknown_thread(void)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct profile_thread thread = {
        .process = PROFILE_NONE,
        .last_stack = PROFILE_NONE,
        .holds_gil = unknown,
        .wait.owner_tid = unknown,
        .alloc = {unknown, unknown, unknown, unknown, unknown, unknown},
    };
    thread.tid = thread.ns_tid = thread.cpu_ns = thread.unplaced_cpu_ns = thread.run_delay_ns =
        thread.minor_faults = thread.major_faults = thread.system_ns = unknown;
    return thread;
}

uint32_t profile_add_thread(struct profile *profile, uint32_t process)
{
    VEC_PUSH(&profile->threads, profile_unknown_thread())->process = process;
    return profile->threads.count - 1;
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
         .weights = PROFILE_UNKNOWN_WEIGHTS,
         .system_ns = PROFILE_UNKNOWN},
    };
    uint64_t hash = hash_bytes(hash_mix(0, thread), locations, depth * sizeof(*locations));
    uint32_t position = hash_index_find(&profile->stack_index, hash, stack_matches, &key);
    if (position == HASH_NONE) {
        position = profile->stacks.count;
        VEC_APPEND(&profile->stack_locations, locations, depth);
        VEC_PUSH(&profile->stacks, key.wanted);
        hash_index_add(&profile->stack_index, hash, position);
    }
    return position;
}

struct profile_stack profile_user_stack(const struct profile *profile,
                                        const struct profile_stack *stack)
{
    struct profile_stack user = *stack;
    if (!stack->depth)
        return user;
    size_t in_kernel = catalog_kernel_depth(
        profile->catalog, &profile->stack_locations.items[stack->first_location], stack->depth);
    if (in_kernel < stack->depth) {
        user.first_location += in_kernel;
        user.depth -= in_kernel;
    }
    return user;
}

void profile_note(struct profile *profile, const struct finding *finding)
{
    finding_list_add(&profile->warnings, profile_intern_finding(profile, finding));
}

size_t profile_managed_depth(const struct profile *profile, const struct profile_stack *stack)
{
    size_t depth = stack->depth;
    while (depth &&
           !language_is_managed(profile_stack_location(profile, stack, depth - 1)->language))
        depth--;
    return depth;
}
