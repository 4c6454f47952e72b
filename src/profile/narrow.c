#include "profile/narrow.h"

#include <math.h>

#include "profile/select.h"
#include "profile/wait_totals.h"

/* Counters are known only bucket by bucket, which says too little of a part shorter than this. */
#define FEWEST_BUCKETS 2

struct part {
    struct profile *profile;
    int64_t from_ns, to_ns;
    bool has_start, has_end;
    bool has_moment; /* that the threads' states and waits are of */
};

static int64_t scaled(int64_t amount, double share)
{
    if (!profile_known(amount) || share >= 1)
        return amount;
    return llround((double)amount * share);
}

static int64_t shifted(const struct part *part, int64_t offset_ns)
{
    return MIN(MAX(offset_ns, part->from_ns), part->to_ns) - part->from_ns;
}

static void narrow_history(const struct part *part)
{
    struct history *history = &part->profile->history;
    size_t kept = 0;
    VEC_FOREACH (sample, &history->samples) {
        double share = timed_sample_share(sample, part->from_ns, part->to_ns);
        if (share <= 0)
            continue;
        int64_t end_ns = shifted(part, timed_sample_end_ns(sample));
        sample->start_ns = shifted(part, sample->start_ns);
        sample->length_ns = end_ns - sample->start_ns;
        /* A wait was seen, however little of it is left. */
        if (sample->state == THREAD_RUNNING || sample->count > 1)
            sample->count = scaled(sample->count, share);
        sample->system_ns = scaled(sample->system_ns, share);
        for (int weight = 0; weight < WEIGHT_COUNT; weight++)
            sample->weights[weight] = scaled(sample->weights[weight], share);
        history->samples.items[kept++] = *sample;
    }
    history->samples.count = kept;
}

/** Add the stacks up anew, and mark those that still have samples. */
static void narrow_stacks(struct profile *profile, bool *is_kept)
{
    AUTO_VEC VEC(int64_t) wall_before_ns = {0};
    VEC_FOREACH (stack, &profile->stacks) {
        VEC_PUSH(&wall_before_ns, stack->weights[WEIGHT_WALL]);
        stack->samples = 0;
        stack->system_ns = PROFILE_UNKNOWN;
        for (int weight = 0; weight < WEIGHT_COUNT; weight++)
            stack->weights[weight] = PROFILE_UNKNOWN;
    }
    VEC_FOREACH (sample, &profile->history.samples) {
        struct profile_stack *stack = &profile->stacks.items[sample->stack];
        is_kept[sample->stack] = true;
        stack->samples += (double)sample->count;
        profile_accumulate(&stack->system_ns, sample->system_ns);
        for (int weight = 0; weight < WEIGHT_COUNT; weight++)
            profile_accumulate(&stack->weights[weight], sample->weights[weight]);
    }
    wait_totals_narrow(profile, wall_before_ns.items);
}

/** Store the share of each series that is left, and add up its amount. */
static void narrow_timeline(const struct part *part, struct timeline *timeline, double *shares,
                            int64_t *amounts)
{
    struct timeline old = *timeline;
    *timeline = (struct timeline){0};
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
        double all = 0;
        for (int i = 0; old.series[series] && i < TIMELINE_BUCKETS; i++) {
            struct timed_sample bucket = {
                .start_ns = i * old.bucket_ns,
                .length_ns = timeline_bucket_length_ns(&old, i, part->profile->duration_ns),
            };
            int64_t amount = scaled(old.series[series][i],
                                    timed_sample_share(&bucket, part->from_ns, part->to_ns));
            timeline_add(timeline, series, shifted(part, bucket.start_ns),
                         shifted(part, timed_sample_end_ns(&bucket)), amount);
            all += (double)old.series[series][i];
            amounts[series] += amount;
        }
        shares[series] = all > 0 ? MAX((double)amounts[series] / all, 0) : 0;
    }
    timeline_free(&old);
}

/** Leaves it with just the CPU time that is in no stack. */
static void narrow_thread(const struct part *part, struct profile_thread *thread)
{
    bool knows_bytes = profile_known(thread->alloc.bytes) &&
                       (!thread->timeline.series[TIMELINE_ALLOC_BYTES] ||
                        part->to_ns - part->from_ns >= FEWEST_BUCKETS * thread->timeline.bucket_ns);
    double shares[TIMELINE_SERIES_COUNT];
    int64_t amounts[TIMELINE_SERIES_COUNT] = {0};
    narrow_timeline(part, &thread->timeline, shares, amounts);
    if (!knows_bytes)
        free(TAKE(thread->timeline.series[TIMELINE_ALLOC_BYTES]));
    thread->alloc = profile_unknown_thread().alloc;
    thread->alloc.bytes = knows_bytes ? amounts[TIMELINE_ALLOC_BYTES] : PROFILE_UNKNOWN;
    thread->unplaced_cpu_ns = scaled(thread->unplaced_cpu_ns, shares[TIMELINE_CPU_NS]);
    if (profile_known(thread->cpu_ns))
        thread->cpu_ns = MAX(thread->unplaced_cpu_ns, 0);
    thread->run_delay_ns = thread->minor_faults = thread->major_faults = thread->system_ns =
        thread->blocked_ns = PROFILE_UNKNOWN;
    if (!part->has_moment) {
        thread->wait = profile_unknown_thread().wait;
        thread->holds_gil = PROFILE_UNKNOWN;
        thread->state = THREAD_STATE_UNKNOWN;
        thread->last_stack = PROFILE_NONE;
    }
}

/** Give the threads their samples' CPU time and last places, and mark those that were there. */
static void credit_threads(const struct part *part, bool *is_kept)
{
    struct profile *profile = part->profile;
    AUTO_FREE int64_t *until_ns = mem_alloc(profile->threads.count + 1, sizeof(int64_t));
    VEC_FOREACH (sample, &profile->history.samples) {
        uint32_t index = profile->stacks.items[sample->stack].thread;
        struct profile_thread *thread = &profile->threads.items[index];
        is_kept[index] = true;
        profile_accumulate(&thread->cpu_ns, sample->weights[WEIGHT_CPU]);
        if (part->has_moment || sample->weights[WEIGHT_WALL] <= 0 ||
            timed_sample_end_ns(sample) < until_ns[index])
            continue;
        until_ns[index] = timed_sample_end_ns(sample);
        thread->state = sample->state;
        thread->last_stack = sample->stack;
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        is_kept[i] |= profile->threads.items[i].cpu_ns > 0;
}

/** For each process, the sum of each weight. The caller frees the array. */
static double *sum_by_process(const struct profile *profile)
{
    double *bytes = mem_alloc(profile->processes.count + 1, WEIGHT_COUNT * sizeof(double));
    VEC_FOREACH (stack, &profile->stacks) {
        uint32_t process = profile->threads.items[stack->thread].process;
        for (int weight = 0; weight < WEIGHT_COUNT && process != PROFILE_NONE; weight++)
            bytes[(size_t)process * WEIGHT_COUNT + weight] +=
                (double)MAX(stack->weights[weight], 0);
    }
    return bytes;
}

/** Blocks weigh about the same, so their count follows the bytes that are left. */
static int64_t blocks_left(int64_t blocks, const double *before, const double *after,
                           enum profile_weight weight)
{
    return before[weight] > 0 ? scaled(blocks, after[weight] / before[weight]) : blocks;
}

static void narrow_process(const struct part *part, struct profile_process *process,
                           const double *bytes_before, const double *bytes_after)
{
    int64_t first_ns = MAX(process->first_seen_ns, 0),
            last_ns = MAX(process->last_seen_ns, first_ns);
    if (first_ns < part->from_ns)
        process->rss_start_bytes = process->heap_start_bytes = PROFILE_UNKNOWN;
    if (last_ns > part->to_ns) {
        process->rss_end_bytes = process->heap_end_bytes = PROFILE_UNKNOWN;
        process->has_exited = process->exit_lag_ns = 0;
    }
    if (!part->has_moment)
        process->locks_checked = process->locks_unchecked = NULL;
    process->first_seen_ns = shifted(part, first_ns);
    process->last_seen_ns = shifted(part, last_ns);
    process->observed_ns =
        MIN(process->observed_ns, process->last_seen_ns - process->first_seen_ns);
    process->cpu_ns = process->unseen_children_cpu_ns = process->throttled_ns =
        process->rss_peak_bytes = process->probed_calls = process->probe_cost_ns = PROFILE_UNKNOWN;
    process->alloc_site_samples =
        blocks_left(process->alloc_site_samples, bytes_before, bytes_after, WEIGHT_ALLOC);
    process->live_samples =
        blocks_left(process->live_samples, bytes_before, bytes_after, WEIGHT_LIVE);
}

static void narrow_header(const struct part *part)
{
    struct profile *profile = part->profile;
    profile->start_time_ns = profile_time_of_day(profile, part->from_ns);
    profile->duration_ns = part->to_ns - part->from_ns;
    AUTO_VEC __typeof__(profile->gaps) gaps = profile->gaps;
    profile->gaps = (__typeof__(profile->gaps)){0};
    VEC_FOREACH (gap, &gaps) {
        if (gap->at_ns > part->from_ns && gap->at_ns < part->to_ns)
            profile_add_gap(profile, gap->at_ns - part->from_ns, gap->length_ns);
    }
    AUTO(profile_freep) struct profile *unknown = profile_new();
    profile->quality = unknown->quality;
    profile->blocked_floor_ns = PROFILE_UNKNOWN;
    if (!part->has_end)
        profile->ended_by = ENDING_UNKNOWN;
    if (part->has_moment)
        return;
    profile->trigger = unknown->trigger;
    profile_drop_goroutines(profile, NULL);
    VEC_FOREACH (deadlock, &profile->deadlocks)
        VEC_FREE(&deadlock->threads);
    profile->deadlocks.count = 0;
}

void profile_narrow(struct profile *profile, int64_t from_ns, int64_t to_ns)
{
    int64_t moment_ns =
        profile->trigger.condition ? profile_trigger_offset(profile) : profile->duration_ns;
    const struct part part = {profile,
                              from_ns,
                              to_ns,
                              from_ns == 0,
                              to_ns == profile->duration_ns,
                              from_ns <= moment_ns && moment_ns <= to_ns};
    if (part.has_start && part.has_end)
        return;
    if (!profile_is_timed_by(profile, WEIGHT_ALLOC) || !profile_is_timed_by(profile, WEIGHT_LIVE))
        profile_note(profile, &(struct finding){.kind = FINDING_SITES_UNTIMED});

    AUTO_FREE bool *keeps_stack = mem_alloc(profile->stacks.count + 1, sizeof(bool));
    AUTO_FREE bool *keeps_thread = mem_alloc(profile->threads.count + 1, sizeof(bool));
    AUTO_FREE bool *keeps_process = mem_alloc(profile->processes.count + 1, sizeof(bool));
    AUTO_FREE double *bytes_before = sum_by_process(profile);
    narrow_history(&part);
    narrow_stacks(profile, keeps_stack);
    AUTO_FREE double *bytes_after = sum_by_process(profile);
    VEC_FOREACH (thread, &profile->threads)
        narrow_thread(&part, thread);
    credit_threads(&part, keeps_thread);
    for (size_t i = 0; i < profile->processes.count; i++) {
        narrow_process(&part, &profile->processes.items[i], bytes_before + i * WEIGHT_COUNT,
                       bytes_after + i * WEIGHT_COUNT);
        keeps_process[i] = profile->processes.items[i].observed_ns > 0;
    }
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->last_stack != PROFILE_NONE)
            keeps_stack[thread->last_stack] = true;
    }
    narrow_header(&part);
    profile_keep(profile, (struct selection){keeps_process, keeps_thread, keeps_stack});
}
