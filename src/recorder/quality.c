#include "recorder/quality.h"

#include <math.h>

#include "sampler/verdict.h"
#include "util/clock.h"

#define TICK_NS (10 * NS_PER_MS) /* in which the kernel counts system time */
#define BUCKETS_PER_DOUBLING 32
/* In shorter bursts, the time that a stop or a clock takes to reach a thread shifts the shares. */
#define BLURRED_BURST_NS (75 * NS_PER_US)

void quality_add_pause(struct quality *quality, int64_t pause_ns)
{
    size_t bucket = (size_t)(log2((double)MAX(pause_ns, 1)) * BUCKETS_PER_DOUBLING);
    quality->pauses[MIN(bucket, QUALITY_PAUSE_BUCKETS - 1)]++;
    quality->stops++;
    quality->paused_ns += pause_ns;
    quality->longest_ns = MAX(quality->longest_ns, pause_ns);
}

void quality_add_thread(struct quality *quality, const struct thread_totals *totals, int64_t stops,
                        int64_t observed_ns)
{
    if (totals->run_ns <= observed_ns / 100)
        return;
    quality->short_burst_threads += mean_burst_ns(totals, stops) < BLURRED_BURST_NS;
    quality->skewed_burst_threads += verdict_has_short_bursts(totals, stops);
}

static int64_t bucket_ns(double bucket)
{
    return (int64_t)exp2(bucket / BUCKETS_PER_DOUBLING);
}

void quality_subtract(struct quality *quality, const struct quality *earlier)
{
    int64_t longest_ns = 0;
    for (size_t bucket = 0; bucket < QUALITY_PAUSE_BUCKETS; bucket++) {
        quality->pauses[bucket] -= earlier->pauses[bucket];
        if (quality->pauses[bucket])
            longest_ns = bucket_ns((double)bucket + 1);
    }
    quality->longest_ns = MIN(quality->longest_ns, longest_ns);
    quality->stops -= earlier->stops;
    quality->paused_ns -= earlier->paused_ns;
    quality->short_burst_threads -= earlier->short_burst_threads;
    quality->skewed_burst_threads -= earlier->skewed_burst_threads;
}

/* A thread that was left alone or refused a clock stays so, and so those counts stay too. */
void quality_subtract_totals(struct sampler_totals *totals, const struct sampler_totals *earlier)
{
    totals->ticks -= earlier->ticks;
    totals->missed_ticks -= earlier->missed_ticks;
    totals->late_ticks -= earlier->late_ticks;
    totals->captures -= earlier->captures;
    totals->skipped_captures -= earlier->skipped_captures;
    totals->refused_stops -= earlier->refused_stops;
    totals->dropped_snapshots -= earlier->dropped_snapshots;
    totals->disturbed_calls -= earlier->disturbed_calls;
    totals->clocks.firings -= earlier->clocks.firings;
    totals->clocks.lost_firings -= earlier->clocks.lost_firings;
}

static int64_t percentile(const struct quality *quality, int percent)
{
    int64_t seen = 0;
    for (size_t bucket = 0; bucket < QUALITY_PAUSE_BUCKETS && quality->stops; bucket++) {
        seen += quality->pauses[bucket];
        if (seen * 100 >= quality->stops * percent)
            return MIN(bucket_ns((double)bucket + 0.5), quality->longest_ns);
    }
    return PROFILE_UNKNOWN;
}

/** Whether @part is more than a twentieth of @whole, and more than a stray few. */
static bool matters(int64_t part, int64_t whole)
{
    return part > 3 && part * 20 > whole;
}

static void warn_of_rate(const struct sampler_totals *totals, struct profile *profile)
{
    int64_t due = totals->ticks + totals->missed_ticks;
    if (matters(totals->missed_ticks, due))
        profile_note(profile, &(struct finding){FINDING_MISSED_TICKS,
                                                .values = {totals->missed_ticks, due}});
    if (matters(totals->late_ticks, totals->ticks))
        profile_note(profile, &(struct finding){FINDING_LATE_TICKS,
                                                .values = {totals->late_ticks, totals->ticks}});
    if (matters(totals->skipped_captures, totals->captures))
        profile_note(profile,
                     &(struct finding){FINDING_RATE_DROPPED,
                                       .values = {profile->frequency_hz,
                                                  totals->captures - totals->skipped_captures,
                                                  totals->captures}});
}

/** Note @finding with the cause of the limit on perf events as its detail, and the fix. */
static void note_with_perf_limit(struct profile *profile, struct perf_access access,
                                 struct finding finding)
{
    AUTO_ERROR struct error *limit = perf_access_explain(access);
    finding.detail = limit->message;
    finding.fix = limit->hint;
    profile_note(profile, &finding);
}

static void warn_of_method(const struct sampler_options *options,
                           const struct sampler_totals *totals, struct profile *profile)
{
    struct perf_access access = options->perf;
    if (access.reach == PERF_REACH_KERNEL)
        return;
    if (totals->threads_left_alone || totals->disturbed_calls)
        note_with_perf_limit(
            profile, access,
            (struct finding){FINDING_LEFT_ALONE,
                             .values = {totals->threads_left_alone, totals->disturbed_calls,
                                        access.reach == PERF_REACH_USER}});
    if (options->wants_kernel_frames)
        note_with_perf_limit(profile, access,
                             (struct finding){.kind = FINDING_KERNEL_CHAINS_DENIED});

    int64_t cpu_ns = 0, system_ns = 0;
    VEC_FOREACH (thread, &profile->threads) {
        cpu_ns += MAX(thread->cpu_ns, 0);
        system_ns += MAX(thread->system_ns, 0);
    }
    if (options->never_stops && options->frequency_hz &&
        matters(system_ns / TICK_NS, cpu_ns / TICK_NS))
        note_with_perf_limit(
            profile, access,
            (struct finding){FINDING_KERNEL_TIME_UNSEEN, .values = {system_ns, cpu_ns}});
}

static void warn_of_clocks(const struct clock_totals *clocks, struct profile *profile)
{
    if (clocks->refused_threads)
        profile_note(profile,
                     &(struct finding){FINDING_CLOCKS_REFUSED, .detail = strerror(clocks->errnum),
                                       .values = {clocks->refused_threads, clocks->errnum == EMFILE,
                                                  clocks->errnum == ENOMEM}});
    if (!profile_known(profile->frequency_hz))
        return;
    if (matters(clocks->lost_firings, clocks->firings + clocks->lost_firings))
        profile_note(profile, &(struct finding){FINDING_DROPPED_SNAPSHOTS,
                                                .values = {clocks->lost_firings}});
    int64_t interval_ns = NS_PER_S / profile->frequency_hz;
    if (clocks->firings && matters(clocks->period_ns - interval_ns, clocks->period_ns))
        profile_note(profile, &(struct finding){FINDING_RATE_DROPPED,
                                                .values = {profile->frequency_hz, interval_ns,
                                                           clocks->period_ns}});
}

/** Interrupts favour the start of a burst, on crowded cores and on one that has just woken up. */
static void warn_of_bursts(const struct quality *quality, const struct sampler_options *options,
                           struct profile *profile)
{
    struct finding finding = {FINDING_SHORT_BURSTS,
                              .values = {quality->short_burst_threads, BLURRED_BURST_NS}};
    if (sampler_method(options) == METHOD_INTERRUPT &&
        quality->skewed_burst_threads > quality->short_burst_threads) {
        finding.values[0] = quality->skewed_burst_threads;
        finding.values[1] = SHORT_BURST_NS;
    }
    if (finding.values[0])
        profile_note(profile, &finding);
}

/** In a recording with cores to spare, such a thread has only just begun. */
static void warn_of_missing_stacks(struct profile *profile)
{
    int64_t count = 0, delay_ns = 0;
    VEC_FOREACH (thread, &profile->threads) {
        count += thread->state == THREAD_RUNNING && thread->last_stack == PROFILE_NONE;
        delay_ns += MAX(thread->run_delay_ns, 0);
    }
    if (count && (!profile_known(profile->frequency_hz) || delay_ns > profile->duration_ns))
        profile_note(profile, &(struct finding){FINDING_THREADS_UNSAMPLED, .values = {count}});
}

void quality_report(const struct quality *quality, const struct sampler_options *options,
                    const struct sampler_totals *totals, struct profile *profile)
{
    profile->quality = (struct profile_quality){
        .missed_ticks = totals->missed_ticks,
        .stops = quality->stops,
        .disturbed_calls = totals->disturbed_calls,
        .pause_p50_ns = percentile(quality, 50),
        .pause_p99_ns = percentile(quality, 99),
        .pause_max_ns = quality->stops ? quality->longest_ns : PROFILE_UNKNOWN,
        .pause_total_ns = quality->paused_ns,
    };
    if (totals->refused_stops)
        profile_note(profile,
                     &(struct finding){FINDING_REFUSED_STOPS, .values = {totals->refused_stops}});
    if (totals->dropped_snapshots)
        profile_note(profile, &(struct finding){FINDING_DROPPED_SNAPSHOTS,
                                                .values = {totals->dropped_snapshots}});
    warn_of_method(options, totals, profile);
    warn_of_clocks(&totals->clocks, profile);
    if (!options->thread_filter_count && !totals->threads_left_alone && !totals->refused_stops)
        warn_of_missing_stacks(profile);
    if (!profile_known(profile->frequency_hz))
        return;
    warn_of_rate(totals, profile);
    warn_of_bursts(quality, options, profile);
}
