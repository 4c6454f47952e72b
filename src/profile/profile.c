#include "profile/profile.h"

struct profile *profile_new_with(struct catalog *catalog)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct profile *profile = MEM_NEW(struct profile);
    profile->catalog = catalog_retain(catalog);
    profile->start_time_ns = profile->duration_ns = profile->frequency_hz = unknown;
    profile->blocked_floor_ns = profile->history.resolution_ns = profile->has_waits = unknown;
    profile->trigger = (struct profile_trigger){NULL, unknown, unknown, unknown, unknown};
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
    profile_drop_goroutines(profile, NULL);
    VEC_FREE(&profile->goroutines);
    VEC_FREE(&profile->processes);
    VEC_FREE(&profile->threads);
    VEC_FREE(&profile->stack_locations);
    VEC_FREE(&profile->stacks);
    VEC_FREE(&profile->history.samples);
    VEC_FREE(&profile->gaps);
    VEC_FREE(&profile->waits);
    hash_index_free(&profile->wait_index);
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
    process.first_seen_ns = process.last_seen_ns = process.is_chosen = process.has_exited =
        process.rss_peak_bytes = process.exit_lag_ns = process.is_foreign = PROFILE_UNKNOWN;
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
        .wait = {.owner_tid = unknown, .cause = unknown, .waited_ns = unknown},
        .blocked_ns = unknown,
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

bool profile_is_foreign(const struct profile *profile)
{
    VEC_FOREACH (process, &profile->processes) {
        if (process->is_foreign <= 0)
            return false;
    }
    return true;
}

bool profile_is_partly_foreign(const struct profile *profile)
{
    VEC_FOREACH (thread, &profile->threads) {
        if (profile_thread_is_foreign(profile, thread))
            return true;
    }
    return !profile->processes.count;
}

bool profile_is_timed_by(const struct profile *profile, enum profile_weight weight)
{
    int64_t all = 0, timed = 0;
    VEC_FOREACH (stack, &profile->stacks)
        profile_accumulate(&all, stack->weights[weight]);
    VEC_FOREACH (sample, &profile->history.samples)
        profile_accumulate(&timed, sample->weights[weight]);
    return history_is_known(&profile->history) && timed >= all;
}

void profile_drop_goroutines(struct profile *profile, const bool *is_dropped)
{
    size_t kept = 0;
    VEC_FOREACH (group, &profile->goroutines) {
        if (is_dropped && !is_dropped[group->process])
            profile->goroutines.items[kept++] = *group;
        else
            VEC_FREE(&group->locations);
    }
    profile->goroutines.count = kept;
}

void profile_add_gap(struct profile *profile, int64_t at_ns, int64_t length_ns)
{
    int64_t skipped_ns = length_ns;
    if (profile->gaps.count)
        profile_accumulate(&skipped_ns, profile->gaps.items[profile->gaps.count - 1].skipped_ns);
    VEC_PUSH(&profile->gaps, (struct profile_gap){at_ns, length_ns, skipped_ns});
}

/** The last gap that has begun by @ns from the start, which @counts_gaps or not; or else zeros. */
static struct profile_gap gap_before(const struct profile *profile, int64_t ns, bool counts_gaps)
{
    size_t low = 0, high = profile->gaps.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct profile_gap *gap = &profile->gaps.items[middle];
        if (gap->at_ns + (counts_gaps ? gap->skipped_ns - gap->length_ns : 0) <= ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? profile->gaps.items[low - 1] : (struct profile_gap){0};
}

int64_t profile_time_of_day(const struct profile *profile, int64_t offset_ns)
{
    int64_t time_ns = profile->start_time_ns;
    if (profile_known(time_ns)) {
        profile_accumulate(&time_ns, offset_ns);
        profile_accumulate(&time_ns, gap_before(profile, offset_ns, false).skipped_ns);
    }
    return time_ns;
}

int64_t profile_offset_of(const struct profile *profile, int64_t time_ns)
{
    int64_t elapsed_ns = time_ns - profile->start_time_ns;
    struct profile_gap gap = gap_before(profile, elapsed_ns, true);
    return gap.length_ns ? MAX(elapsed_ns - gap.skipped_ns, gap.at_ns) : elapsed_ns;
}

int64_t profile_trigger_offset(const struct profile *profile)
{
    if (!profile_known(profile->start_time_ns) || !profile_known(profile->trigger.time_ns))
        return 0;
    return MAX(MIN(profile_offset_of(profile, profile->trigger.time_ns), profile->duration_ns), 0);
}
