#include "recorder/quality.h"

#include <math.h>

#include "util/clock.h"

#define BUCKETS_PER_DOUBLING 32
/* In shorter bursts, the time that it takes to wake or stop a thread shifts the shares. */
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
    if (totals->run_ns > observed_ns / 100 && mean_burst_ns(totals, stops) < BLURRED_BURST_NS)
        quality->short_burst_threads++;
}

static int64_t percentile(const struct quality *quality, int percent)
{
    int64_t seen = 0;
    for (size_t bucket = 0; bucket < QUALITY_PAUSE_BUCKETS && quality->stops; bucket++) {
        seen += quality->pauses[bucket];
        if (seen * 100 >= quality->stops * percent)
            return MIN((int64_t)exp2((bucket + 0.5) / BUCKETS_PER_DOUBLING), quality->longest_ns);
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

void quality_report(const struct quality *quality, const struct sampler_totals *totals,
                    struct profile *profile)
{
    profile->quality = (struct profile_quality){
        .missed_ticks = totals->missed_ticks,
        .stops = quality->stops,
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
    if (!profile_known(profile->frequency_hz))
        return;
    warn_of_rate(totals, profile);
    if (quality->short_burst_threads)
        profile_note(profile,
                     &(struct finding){FINDING_SHORT_BURSTS,
                                       .values = {quality->short_burst_threads, BLURRED_BURST_NS}});
}
